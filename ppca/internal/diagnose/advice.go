package diagnose

// The remedies name the next step after a failed check, for programs.
const (
	UsePrior        = "use-prior"
	SmallerK        = "smaller-k"
	FindChange      = "find-change"
	SeparateBatches = "separate-batches"
	MoreGroups      = "more-groups"
	LargerK         = "larger-k"
	FactorsOrScale  = "factors-or-scale"
	Factors         = "factors"
	DropConstants   = "drop-constants"
	DropRepeats     = "drop-repeats"
	MergeFeatures   = "merge-features"
	Transform       = "transform"
	CorrectCells    = "correct-cells"
	MendNoise       = "mend-noise"
)

var advice = map[string]string{
	UsePrior:        "Fit again with the prior, which is the default, or with a smaller k.",
	SmallerK:        "Use a smaller k.",
	FindChange:      "Find out what changed, from the causes of each row's distance, or fit the model to these rows.",
	SeparateBatches: "If the batches should not differ, centre and scale each on its own and fit again; otherwise fit a model for each.",
	MoreGroups:      "Fit a mixture with more groups.",
	LargerK:         "Use a larger k.",
	FactorsOrScale:  "Fit factor analysis, or standardise the features if they are in different units.",
	Factors:         "Fit factor analysis.",
	DropConstants:   "Drop constant features, then fit factor analysis.",
	DropRepeats:     "Their noise is not what factor analysis fitted: drop features that repeat others, or use a smaller k.",
	MergeFeatures:   "Drop or average features that measure the same thing, or use a larger k.",
	Transform:       "Transform skewed features, with a logarithm for example, and calibrate anomaly thresholds.",
	CorrectCells:    "Check the largest residuals against the source, then correct or blank those cells and fit again.",
	MendNoise:       "Mend any other failure first; if this one remains, check that cell against the source.",
}
