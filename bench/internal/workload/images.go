package workload

import (
	"cmp"
	"compress/gzip"
	"encoding/binary"
	"fmt"
	"io"
	"os"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
)

// debianImages is where Debian's dataset-fashion-mnist puts the training set.
// The environment variable PPCA_IMAGES names another copy.
const debianImages = "/usr/share/datasets/fashion-mnist/train-images-idx3-ubyte.gz"

// readImages fills x with the first images of Fashion-MNIST, one a row, as grey
// levels from 0 to 255.
func readImages(x blas64.General) error {
	path := cmp.Or(os.Getenv("PPCA_IMAGES"), debianImages)
	f, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("workload images: install dataset-fashion-mnist or set PPCA_IMAGES: %w", err)
	}
	defer f.Close()
	if err := decodeImages(x, f); err != nil {
		return fmt.Errorf("workload images: %s: %w", path, err)
	}
	return nil
}

// decodeImages reads a gzipped IDX file of unsigned bytes in three dimensions.
func decodeImages(x blas64.General, compressed io.Reader) error {
	const byteImages = 0x0803
	r, err := gzip.NewReader(compressed)
	if err != nil {
		return err
	}
	var header struct{ Magic, Count, Height, Width uint32 }
	if err := binary.Read(r, binary.BigEndian, &header); err != nil {
		return err
	}
	if header.Magic != byteImages || int(header.Count) < x.Rows || int(header.Height)*int(header.Width) != x.Cols {
		return fmt.Errorf("not an IDX file with %d images of %d pixels", x.Rows, x.Cols)
	}
	pixels := make([]byte, x.Cols)
	for i := range x.Rows {
		if _, err := io.ReadFull(r, pixels); err != nil {
			return fmt.Errorf("image %d: %w", i+1, err)
		}
		row := dense.Row(x, i)
		for j, p := range pixels {
			row[j] = float64(p)
		}
	}
	return nil
}
