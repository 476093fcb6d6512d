package names

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestShortShowsWhereNamesDiffer(t *testing.T) {
	assert.Equal(t,
		[]string{"short", "/data/proj…ple_A.bam", "/data/proj…ple_B.bam", "How … the food in o…", "How … the wine in o…"},
		Short([]string{
			"short", "/data/project/aligned/sample_A.bam", "/data/project/aligned/sample_B.bam",
			"How much you liked the food in our restaurant", "How much you liked the wine in our restaurant",
		}, 20))
}

func TestShortNamesStayDistinct(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		names, limit := make([]string, 1+random.IntN(30)), 20+random.IntN(10)
		for i := range names {
			letters := []rune(strings.Repeat("é", 15+20*random.IntN(4)))
			for range random.IntN(3) {
				letters[random.IntN(len(letters))] = 'x'
			}
			names[i] = string(letters)
		}
		meaning := map[string]string{}
		for i, short := range Short(names, limit) {
			require.LessOrEqual(t, utf8.RuneCountInString(short), limit)
			if other, seen := meaning[short]; seen {
				require.Equal(t, other, names[i], short)
			}
			meaning[short] = names[i]
		}
	}
}
