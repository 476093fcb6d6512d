package table

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
)

// An archive is a zip file, which is what a workbook and an .npz file are.
type archive struct {
	*zip.Reader
	src *source
}

func openZip(s *source, opt *Options) (decoder, error) {
	if err := s.spool(); err != nil {
		return nil, err
	}
	z, err := zip.NewReader(s.at, s.size)
	if err != nil {
		return nil, fmt.Errorf("the zip file (.xlsx or .npz) is cut short or damaged: %w", err)
	}
	a, unpacked := archive{z, s}, 0.0
	for _, f := range z.File {
		unpacked += float64(f.UncompressedSize64) // the library holds each part to its word
	}
	has := func(suffix string) bool {
		return slices.ContainsFunc(z.File, func(f *zip.File) bool { return strings.HasSuffix(f.Name, suffix) })
	}
	switch {
	case unpacked > float64(s.expansionLimit(s.size)):
		return nil, errExpansion
	case has("workbook.bin"):
		return nil, errors.New("this is a binary Excel workbook (.xlsb), which is not read; save it as .xlsx or CSV")
	case has("_rels/.rels"):
		return openWorkbook(a, opt)
	case has(".npy"):
		return openNpz(a, opt)
	case has("content.xml"):
		return nil, errors.New("this is an OpenDocument file (.ods), which is not read; save it as .xlsx or CSV")
	case has("data.pkl"):
		return nil, errors.New("this is a PyTorch file, which is not read; save the matrix as .npy")
	}
	return nil, errors.New("this is a zip archive, which is not read; " + unpack)
}

// find returns the part of that name, in any case, or nil.
func (a archive) find(name string) *zip.File {
	for _, f := range a.File {
		if strings.EqualFold(path.Clean(strings.ReplaceAll(f.Name, `\`, "/")), name) {
			return f
		}
	}
	return nil
}

// read calls f on a part, and then reads on to its end to verify its checksum.
// A wrong one is the cause of whatever else f met.
func (a archive) read(name string, f func(io.Reader) error) error {
	part := a.find(name)
	if part == nil {
		return fmt.Errorf("the zip file lacks its part %s", quote(name))
	}
	r, err := part.Open()
	if err == nil {
		defer r.Close()
		failure := f(r)
		if _, err = io.Copy(io.Discard, r); err == nil {
			return failure
		}
	}
	return fmt.Errorf("the file is damaged in its part %s: %w", quote(name), err)
}
