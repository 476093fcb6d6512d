package anomaly

import "slices"

// KeepLargest adds x to a list of at most n items in descending order of size.
// Of equal items the earliest comes first.
func KeepLargest[T any](list []T, n int, x T, size func(T) float64) []T {
	at := len(list)
	for at > 0 && size(list[at-1]) < size(x) {
		at--
	}
	if at >= n {
		return list
	}
	return slices.Insert(list[:min(len(list), n-1)], at, x)
}
