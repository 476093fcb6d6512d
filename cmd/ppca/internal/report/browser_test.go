package report

import (
	"context"
	"encoding/json"
	"html"
	"html/template"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/goppca/goppca/ppca"
)

// A rendering is what testdata/inspect.html measures of a page.
type rendering struct {
	Charts, Pictures int
	Text             string
	Faults           []string
}

func findChromium(t *testing.T) string {
	for _, name := range []string{"chromium", "chromium-browser"} {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	require.Empty(t, os.Getenv("CI"), "CI needs chromium on the path")
	t.Skip("chromium is not on the path")
	return ""
}

// render lays each page out in Chromium, as wide as a desktop and then as a phone.
func render(t *testing.T, chromium string, pages ...string) (all []rendering) {
	dir := t.TempDir()
	var inspector strings.Builder
	require.NoError(t, template.Must(template.ParseFiles("testdata/inspect.html")).Execute(&inspector, pages))
	file := url.URL{Scheme: "file", Path: filepath.Join(dir, "inspect.html")}
	require.NoError(t, os.WriteFile(file.Path, []byte(inspector.String()), 0o600))

	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--user-data-dir=" + filepath.Join(dir, "profile"), "--dump-dom",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // without which it refuses to start as root
	}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	var log strings.Builder
	cmd := exec.CommandContext(ctx, chromium, append(args, file.String())...)
	cmd.Stderr = &log
	dom, err := cmd.Output()
	require.NoError(t, err, log.String())
	result := regexp.MustCompile(`(?s)<output>(.+)</output>`).FindSubmatch(dom)
	require.NotNil(t, result, log.String())
	require.NoError(t, json.Unmarshal([]byte(html.UnescapeString(string(result[1]))), &all))
	return all
}

func TestInBrowser(t *testing.T) {
	if testing.Short() {
		t.Skip("it starts a browser")
	}
	chromium := findChromium(t)
	pair, holed := planted(100, 2, 1, 0), planted(100, 5, 2, 0.1)
	pair.Apply(func(_, _ int, v float64) float64 { return v + 1e9 }, pair)
	all := render(t, chromium,
		markupPage(t, markup),
		write(t, fit(t, pair, 1, ppca.Options{}), pair, Options{}),
		write(t, fit(t, holed, 2, ppca.Options{Groups: 2}), holed, Options{}))

	require.Len(t, all, 6)
	for i, r := range all {
		assert.Empty(t, r.Faults, "page %d", i/2)
		assert.GreaterOrEqual(t, r.Charts, []int{5, 9, 8}[i/2])
	}
	assert.Equal(t, 1+3*14+2*7, all[0].Pictures)
	for _, name := range markup {
		assert.Contains(t, all[0].Text, name)
	}
}
