// Package ppca fits and applies probabilistic principal component analysis
// (Tipping and Bishop 1999), factor analysis, and mixtures of either. A row x
// of d features is modelled as
//
//	x = μ + Wz + ε,   z ~ N(0, I),   ε ~ N(0, diag ψ)
//
// with k latent dimensions, 0 ≤ k < d. In PPCA every ψ is the same σ².
//
// [FitPCA] gives plain PCA and the truncated SVD, which take any rank, and [PC]
// stands in for gonum's stat.PC.
//
// These rules hold throughout the package.
//
// Rows are observations. NaN is a missing value, and everything conditions on
// the cells that are observed. ±Inf is a [*CellError]. Rows and columns are
// counted from 0. Inputs are never modified.
//
// Complete data is fitted by maximum likelihood: variances have the divisor n, and
// σ² is the mean of all d−k discarded eigenvalues. Data with holes is fitted under
// a [Prior]. Axes are ordered by variance, each with its largest entry positive.
// The same input, options, backend and number of workers give the same bits.
//
// A method named …To writes to its first argument. An empty destination is
// sized, one of the right size is reused, and any other is an error. A result
// with no columns, as when k is 0, leaves it empty. The destination may be the
// input. After an error its contents are unspecified.
//
// A non-nil error comes with a nil model, and no function that returns an error
// panics.
package ppca
