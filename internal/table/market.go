package table

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/goppca/goppca/internal/table/number"
)

// A marketReader reads NIST's Matrix Market format: a banner, comments, the
// shape, and then a line for each entry.
type marketReader struct {
	*bufio.Scanner
	line   int
	fields []float64 // of that line
}

func openMatrixMarket(s *source) (decoder, error) {
	r := &marketReader{Scanner: bufio.NewScanner(s), line: 1}
	r.Buffer(make([]byte, 1<<16), maxRecord)
	r.Scan()
	banner := strings.Fields(strings.ToLower(r.Text()))
	if len(banner) != 5 || banner[1] != "matrix" || !slices.Contains([]string{"coordinate", "array"}, banner[2]) ||
		!slices.Contains([]string{"real", "double", "integer", "unsigned-integer", "pattern"}, banner[3]) ||
		!slices.Contains([]string{"general", "symmetric", "skew-symmetric", "hermitian"}, banner[4]) {
		return nil, fmt.Errorf("the Matrix Market file holds %s; only a matrix of real numbers is read", quote(strings.Join(banner[min(1, len(banner)):], " ")))
	}
	m, err := r.matrix(s, banner[2] == "array", banner[3] == "pattern", map[string]float64{"symmetric": 1, "hermitian": 1, "skew-symmetric": -1}[banner[4]])
	if err = cmp.Or(r.Err(), err); err != nil {
		return nil, fmt.Errorf("line %d: %w", r.line, err)
	}
	return newSparseDecoder(s, "Matrix Market", "f8", m), nil
}

// next reads a line of so many numbers, or returns errCutShort at the end.
func (r *marketReader) next(count int) error {
	for r.fields = r.fields[:0]; len(r.fields) == 0; r.line++ {
		if !r.Scan() {
			return errCutShort
		}
		for b, i := r.Bytes(), 0; i < len(b) && b[i] != '%'; i++ {
			if b[i] <= ' ' {
				continue
			}
			x, end := number.Scan(b, i, '.')
			if end == i || end < len(b) && b[end] > ' ' {
				word, _, _ := bytes.Cut(bytes.ReplaceAll(b[i:], []byte("\t"), []byte(" ")), []byte(" "))
				var err error
				if x, err = strconv.ParseFloat(string(word), 64); err != nil {
					r.line++
					return fmt.Errorf("%s is not a number", quote(word))
				}
				end = i + len(word)
			}
			r.fields, i = append(r.fields, x), end
		}
	}
	if len(r.fields) != count {
		return fmt.Errorf("there are %d numbers where the format has %d", len(r.fields), count)
	}
	return nil
}

// matrix reads what follows the banner. mirror is the factor of an entry across
// the diagonal, or 0 if there is none.
func (r *marketReader) matrix(s *source, array, pattern bool, mirror float64) (*csr, error) {
	head, width := 3, 3
	if array {
		head, width = 2, 1
	} else if pattern {
		width = 2
	}
	if err := r.next(head); err != nil {
		return nil, err
	}
	n, d, count := r.fields[0], r.fields[1], r.fields[head-1]
	if array {
		count = map[float64]float64{0: n * d, 1: n * (n + 1) / 2, -1: n * (n - 1) / 2}[mirror]
	}
	if !allWhole(r.fields) || mirror != 0 && n != d {
		return nil, errors.New("the shape is not that of such a matrix")
	}
	bounded := func(x float64) int64 { return int64(max(-1, min(x, math.MaxInt64/2))) }
	if err := checkSparseShape(bounded(n), bounded(d), bounded(count*(1+math.Abs(mirror))), s); err != nil {
		return nil, err
	}
	room := min(int(count), int(max(0, s.size)/2)) // the header's word alone reserves no memory
	rows, columns, values := make([]int32, 0, room), make([]int32, 0, room), make([]float64, 0, room)
	i, j := max(0, -mirror), 1.0
	for range int(count) {
		if err := r.next(width); err != nil {
			return nil, fmt.Errorf("of %.0f entries: %w", count, err)
		}
		x := r.fields[width-1]
		if !array {
			i, j = r.fields[0], r.fields[1]
		} else if i++; i > n { // down each column, from the top or from the diagonal
			j++
			i = 1 + math.Abs(mirror)*(j-1) + max(0, -mirror)
		}
		if pattern {
			x = 1
		}
		if !(1 <= i && i <= n && 1 <= j && j <= d) || i != math.Trunc(i) || j != math.Trunc(j) {
			return nil, fmt.Errorf("there is no row %v, column %v in a matrix of %.0f × %.0f", i, j, n, d)
		}
		rows, columns, values = append(rows, int32(i)-1), append(columns, int32(j)-1), append(values, x)
		if mirror != 0 && i != j {
			rows, columns, values = append(rows, int32(j)-1), append(columns, int32(i)-1), append(values, mirror*x)
		}
	}
	if !errors.Is(r.next(width), errCutShort) {
		return nil, fmt.Errorf("more follows the %.0f entries that the file states", count)
	}
	return compress(int(n), int(d), rows, columns, values), nil
}
