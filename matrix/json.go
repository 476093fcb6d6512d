package matrix

import "errors"

var errJSON = errors.New("matrix: a view has no JSON form: encode the slices that it was made from")

// MarshalJSON fails, where encoding/json would write {} and lose the cells.
func (View[T]) MarshalJSON() ([]byte, error) { return nil, errJSON }

// MarshalJSON fails, where encoding/json would write {} and lose the cells.
func (Sparse) MarshalJSON() ([]byte, error) { return nil, errJSON }
