package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/goppca/goppca/ppca"
)

// loadModel reads the model at path, where "-" is standard input, and sets it to
// run on the named backend.
func (a *app) loadModel(path, backendName string) (*ppca.Model, error) {
	b, err := newBackend(backendName)
	if err != nil {
		return nil, err
	}
	r := a.stdin
	if path != "-" {
		f, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		a.files.protect(f.Stat())
		r = f
	}
	m, err := ppca.Load(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return m.Using(b, a.workers), nil
}

// saveModel writes m to the output w, and commits it.
func (a *app) saveModel(w io.Writer, m *ppca.Model) error {
	if err := m.Save(w); err != nil {
		return err
	}
	return a.files.commit()
}
