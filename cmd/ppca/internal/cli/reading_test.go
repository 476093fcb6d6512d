package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACovarianceDrawsANote(t *testing.T) {
	const lower = ",a,b,c\na,1,,\nb,0.5,1,\nc,0.2,0.1,1\n"
	assert.Contains(t, run(lower, "fit", "-", "-k", "0").stderr, "give --covariance N")
	assert.NotContains(t, run(lower, "fit", "-", "-k", "1", "--covariance", "50").stderr, "give --covariance")
	assert.NotContains(t, run("a,b,c\n1,2,3\n2,5,4\n3,1,9\n", "fit", "-", "-k", "0").stderr, "give --covariance")
}

func TestAModelKeepsItsMarks(t *testing.T) {
	rows := axes + "1,1,1\n2,1,0\n-1,2,1\n0,1,-2\n"
	inTempDir(t, map[string]string{"marked.csv": rows + "-200,1,lost\n", "clean.csv": rows + "NA,1,NA\n", "more.csv": rows + "-200,1,99\n"})
	for _, fit := range []string{"fit", "fit --stream yes", "calibrate --alpha 0.2 --folds 2"} {
		succeed(t, "", strings.Fields(fit+" marked.csv -k 0 --na=-200 --na lost -o m.json")...)
		for _, verb := range []string{"impute", "score"} {
			want := succeed(t, "", verb, "m.json", "clean.csv")
			assert.Equal(t, want, succeed(t, "", verb, "m.json", "marked.csv"), fit, verb)
			assert.Equal(t, want, succeed(t, "", verb, "m.json", "more.csv", "--na", "99"), fit, verb)
		}
	}
}
