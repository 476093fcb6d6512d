package report

import (
	"context"
	"encoding/json"
	"fmt"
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

// render lays each page out in Chromium, on a desktop, on a phone and on A4 paper.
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

// crowdedPage has names of 80 letters, long numbers, eight components, anomalies,
// and many dots of which some coincide.
func crowdedPage(t *testing.T) string {
	const n, d = 600, 12
	long := func(i int) string {
		return fmt.Sprintf("Measured_concentration_of_the_compound_%03d_in_the_morning_sample_as_micrograms_per_l", i)
	}
	x, features, ids := planted(n, d, 8, 0), make([]string, d), make([]string, n)
	x.Scale(12345678, x)
	for i := range ids {
		if ids[i] = long(i); i < d {
			features[i] = long(i)
		}
	}
	m, err := ppca.Calibrate(t.Context(), x, 8, &ppca.CalibrateOptions{Folds: 3})
	require.NoError(t, err)
	m, err = m.WithFeatures(features)
	require.NoError(t, err)
	x.Set(7, 3, 1e9)
	for i := n - 20; i < n; i++ {
		x.SetRow(i, x.RawRowView(7))
	}
	site := cycling(long(0), n, ids[:3]...)
	return write(t, m, x, Options{DataName: long(1), Labels: []Label{{"id", ids}, site}, Diagnose: ppca.DiagnoseOptions{Batch: site.Values}})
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
		write(t, fit(t, holed, 2, ppca.Options{Groups: 2}), holed, Options{}),
		crowdedPage(t))

	require.Len(t, all, 12)
	for i, r := range all {
		assert.Empty(t, r.Faults, "page %d, %s", i/3, []string{"desktop", "phone", "paper"}[i%3])
		assert.GreaterOrEqual(t, r.Charts, []int{5, 9, 8, 6}[i/3])
	}
	assert.Equal(t, 1+3*14+2*7, all[0].Pictures)
	for _, name := range markup {
		assert.Contains(t, all[0].Text, name)
	}
}
