package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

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
