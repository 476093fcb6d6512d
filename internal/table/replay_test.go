package table

import (
	"hash/crc32"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRecordedInputPassesFromMemoryToDisk(t *testing.T) {
	if testing.Short() {
		t.Skip("reads 130 MiB several times")
	}
	const size = (recordingPages+2)*recordingPage + 12345
	checksum := func(r io.Reader, n int64) uint32 {
		h := crc32.NewIEEE()
		copied, err := io.CopyBuffer(h, io.LimitReader(r, n), make([]byte, 100_003))
		require.NoError(t, err)
		require.Equal(t, min(n, size), copied)
		return h.Sum32()
	}
	noise := func() io.Reader { return io.LimitReader(rand.NewChaCha8([32]byte{}), size) }
	want := checksum(noise(), size)

	in, release := Stream("noise", noise()).Recorded()
	defer release()
	for _, n := range []int64{1000, size - recordingPage, size + 1, size + 1} {
		r, err := in.Open()
		require.NoError(t, err)
		if got := checksum(r, n); n > size {
			require.Equal(t, want, got)
		}
	}
}
