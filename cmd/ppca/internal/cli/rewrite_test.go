package cli

import (
	"encoding/binary"
	"fmt"
	"os"
	"testing"

	"github.com/parquet-go/parquet-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// apart fills every hole in a with 1.5, and in b with 2.5.
const apart = `{"format": "goppca", "version": 1, "features": ["a", "b"], "mean": [1.5, 2.5], "loadings": [[0], [0]], "noise_variance": 1}`

func TestImputeGivesTextBackAsItCame(t *testing.T) {
	inTempDir(t, map[string]string{"m.json": apart})
	for _, c := range []struct{ in, want, option string }{
		{"k,b,who,a\n\" p \",1.50,0406,\nq,,0007,1e3\n", "k,b,who,a\n\" p \",1.50,0406,1.5\nq,2.5,0007,1e3\n", "--quiet"},
		{"k,p,q\nclass,KO,WT\nb,1.50,\na,NA,3\n", "k,p,q\nclass,KO,WT\nb,1.50,2.5\na,1.5,3\n", "--transpose"},
		{"k,a,b\n=x,1,\n", "k,a,b\n'=x,1,2.5\n", "--quiet"},
		{"k,a,b\n=x,1,\n", "k,a,b\n=x,1,2.5\n", "--no-apostrophe"},
	} {
		assert.Equal(t, c.want, succeed(t, c.in, "impute", "m.json", "-", c.option))
	}
	assert.Contains(t, run("k,a,b\n=x,1,\n", "impute", "m.json", "-").stderr, "--no-apostrophe")
}

func TestImputeKeepsParquetTypesAndPartitions(t *testing.T) {
	type row struct {
		ID   int64    `parquet:"user_id"`
		Name *string  `parquet:"name"`
		A    *float32 `parquet:"a"`
		B    int32    `parquet:"b"`
	}
	type labelled struct {
		row
		Site string `parquet:"site"`
	}
	inTempDir(t, map[string]string{"m.json": apart})
	rows := []row{{1<<60 + 1, nil, new(float32(0.1)), 3}, {5, new(" q "), nil, 4}}
	for i, folder := range []string{"d/site=a%2Fb", "d/site=c"} {
		require.NoError(t, os.MkdirAll(folder, 0o700))
		require.NoError(t, parquet.WriteFile(folder+"/part-0.parquet", rows[i:i+1]))
	}
	succeed(t, "", "impute", "m.json", "d", "-o", "out.parquet")
	got, err := parquet.ReadFile[labelled]("out.parquet")
	require.NoError(t, err)
	rows[1].A = new(float32(1.5))
	assert.Equal(t, []labelled{{rows[0], "a/b"}, {rows[1], "c"}}, got)

	f, err := os.Open("out.parquet")
	require.NoError(t, err)
	defer f.Close()
	assert.Regexp(t, `(?s)int64 user_id.*optional binary name.*optional float a;.*int32 b`, parquet.NewReader(f).Schema().String())
}

func TestImputeKeepsTheDigitsOfAnArray(t *testing.T) {
	header := fmt.Sprintf("\x93NUMPY\x01\x00\x76\x00%-117s\n", "{'descr': '<i8', 'fortran_order': False, 'shape': (1, 3), }")
	array, err := binary.Append([]byte(header), binary.LittleEndian, []int64{1<<60 + 1, 7, -1})
	require.NoError(t, err)
	inTempDir(t, map[string]string{"m.json": apart, "in.npy": string(array)})
	succeed(t, "", "impute", "m.json", "in.npy", "--id", "1", "-o", "out.npy")
	assert.Equal(t, string(array), readFile(t, "out.npy"))
	assert.Equal(t, "V1,a,b\n1152921504606846977,7,2.5\n", succeed(t, "", "impute", "m.json", "in.npy", "--id", "1", "--na=-1"))
	assert.Contains(t, run("", "impute", "m.json", "in.npy", "--id", "1", "--na=-1", "-o", "out.npy").stderr, "would change")
}
