package release

import (
	"io/fs"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

var (
	link    = regexp.MustCompile(`\]\(([^):\s]+)\)`) // with no scheme
	heading = regexp.MustCompile(`(?m)^#+ (.*)`)
)

func (p page) anchors() (all []string) {
	punctuation := regexp.MustCompile(`[^\pL\pN _-]`)
	for _, title := range captures(heading, p.prose()) {
		all = append(all, strings.ReplaceAll(strings.ToLower(punctuation.ReplaceAllString(title, "")), " ", "-"))
	}
	return all
}

func TestLinksResolve(t *testing.T) {
	for _, p := range pages(t) {
		for _, address := range captures(link, codeSpan.ReplaceAllString(p.prose(), "")) {
			file, anchor, _ := strings.Cut(address, "#")
			target := p.name
			if file != "" {
				target = path.Join(path.Dir(p.name), file)
			}
			if _, err := fs.Stat(project, target); assert.NoError(t, err, p.name) && anchor != "" {
				assert.Contains(t, page{target, read(t, target)}.anchors(), anchor, "%s: %s", p.name, address)
			}
		}
	}
}
