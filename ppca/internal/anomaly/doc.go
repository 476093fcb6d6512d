// Package anomaly turns the distance of a row from a model into a verdict.
//
// [Calibrate] holds rows out, with those that depend on them, and makes a [Rule]
// of their distances. A [Detector] applies a rule to rows. A [Monitor] does so
// too, while its model and its rule follow the rows. The tails of the χ² and F
// laws are here as well.
package anomaly
