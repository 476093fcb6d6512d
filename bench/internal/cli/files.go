package cli

import (
	"encoding/csv"
	"io"
	"os"
	"path/filepath"

	"github.com/goppca/goppca/internal/atomicfile"
)

// WriteFile replaces the file at path atomically, making its directory if need be.
func WriteFile(path string, data []byte) error {
	return write(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteCSV is WriteFile for a table.
func WriteCSV(path string, rows [][]string) error {
	return write(path, func(w io.Writer) error { return csv.NewWriter(w).WriteAll(rows) })
}

func write(path string, contents func(io.Writer) error) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	return atomicfile.Write(path, contents)
}
