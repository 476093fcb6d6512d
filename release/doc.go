// Package release holds what concerns the project as a whole: the scripts that
// build and try its archives, and the tests of its manual and its imports.
package release
