package table

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The clock of a synctest bubble moves only while every goroutine waits.
func TestRowsAreHandedOverAsTheyArrive(t *testing.T) {
	for name, c := range map[string]struct{ above, rows []string }{
		"header":       {[]string{"a,b\n"}, []string{"1,2\n", "3,4\n"}},
		"no header":    {nil, []string{"1,2\n", "3,4\n"}},
		"titles":       {[]string{"Plant 7\n", "Run,3\n", "\n", "k,a,b,c\n"}, []string{"p,1,2,0\n", "q,3,4,0\n"}},
		"broken lines": {[]string{"a;", "b\r", "\n1"}, []string{";2\r\n3;", "4\r\n"}},
	} {
		synctest.Test(t, func(t *testing.T) {
			in, out := io.Pipe()
			go func() {
				for _, text := range append(c.above, c.rows...) {
					_, _ = io.WriteString(out, text)
					time.Sleep(time.Second)
				}
				out.Close()
			}()
			start := time.Now().Add(time.Duration(len(c.above)) * time.Second)
			r, err := Open([]Input{Stream("pipe", in)}, Options{Features: []string{"a", "b"}, Live: true})
			require.NoError(t, err, name)
			var b Block
			for i := range c.rows {
				require.NoError(t, r.Read(&b), name)
				assert.Equal(t, []float64{float64(2*i + 1), float64(2*i + 2)}, b.Values, name)
				assert.Equal(t, time.Duration(i)*time.Second+patience, time.Since(start), name)
			}
			require.ErrorIs(t, r.Read(&b), io.EOF, name)
		})
	}
}

func TestRowsComeBeforeTheirError(t *testing.T) {
	r, err := Open([]Input{Stream("f", strings.NewReader("a,b\n1,2\n3,4\nx,5\n6,7\n"))}, Options{})
	require.NoError(t, err)
	var b Block
	require.NoError(t, r.Read(&b))
	assert.Equal(t, []float64{1, 2, 3, 4}, b.Values)
	assert.ErrorContains(t, r.Read(&b), `f: line 4, column "a": "x"`)
}

func TestBadRowsKeepTheirPlaces(t *testing.T) {
	bad := []string{"x,oops,1", "y,1", "z,1,2,3", `"open,1,2`, "w,1,inf"}
	text, n := long("k,a,b", func(i int) string {
		if i%9001 == 50 {
			return bad[i/9001%len(bad)]
		}
		return fmt.Sprintf("r,%d,%40d", i, 7)
	})
	for _, workers := range []int{1, 3} {
		opt := Options{Features: []string{"a", "b"}, KeepGoing: true, Labels: true, Workers: workers}
		r, err := Open([]Input{Stream("f", strings.NewReader(text+"cut"))}, opt)
		require.NoError(t, err)
		var b Block
		var faults []int
		rows := 0
		for err = r.Read(&b); !errors.Is(err, io.EOF); err = r.Read(&b) {
			require.NoError(t, err)
			for _, f := range b.Faults {
				faults = append(faults, rows+f.Row)
				assert.ErrorContains(t, f.Err, fmt.Sprint("f: line ", rows+f.Row+2))
				assert.Equal(t, "[NaN NaN]", fmt.Sprint(b.row(f.Row)))
			}
			rows += b.Rows
		}
		var want []int
		for i := 50; i < n; i += 9001 {
			want = append(want, i)
		}
		assert.Equal(t, append(want, n), faults)
		assert.Equal(t, n+1, rows)
	}
}
