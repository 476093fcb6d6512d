package main

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// twinSensors writes a calibrated model of two features that nearly agree.
func twinSensors(t *testing.T, path string) {
	truth, err := ppca.New([]float64{0, 0}, mat.NewDense(2, 1, []float64{2, 2}), 0.1)
	require.NoError(t, err)
	var x mat.Dense
	require.NoError(t, truth.SampleTo(&x, 300, nil))
	m, err := ppca.Calibrate(t.Context(), &x, 1, nil)
	require.NoError(t, err)
	data, err := json.Marshal(m)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(path, data, 0o600))
}

func TestServiceJudgesAndResumes(t *testing.T) {
	model, state := filepath.Join(t.TempDir(), "model.json"), filepath.Join(t.TempDir(), "state")
	twinSensors(t, model)
	monitor, err := open(state, model, 100)
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	done := make(chan error, 1)
	go func() { done <- serve(ctx, listener, monitor, state) }()

	ask := func(method, path, body string) string {
		request, err := http.NewRequestWithContext(ctx, method, "http://"+listener.Addr().String()+path, strings.NewReader(body))
		require.NoError(t, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		text, err := io.ReadAll(response.Body)
		require.NoError(t, err)
		return response.Status + string(text)
	}
	for row, want := range map[string]string{
		"[3, 3]": `^200.*"anomaly":false`, "[3, null]": `^200.*"anomaly":false`, "[3, -3]": `^200.*"anomaly":true.*V1 is 3`,
		"[3]": "^400.*the model takes 2", "[3, 3] [3, 3]": "^400",
	} {
		assert.Regexp(t, want, ask(http.MethodPost, "/rows", row))
	}
	assert.Contains(t, ask(http.MethodGet, "/model", ""), `"half_life":100`)

	stop()
	require.NoError(t, <-done)
	resumed, err := open(state, "", 0)
	require.NoError(t, err)
	assert.EqualValues(t, 3, resumed.Rows())
}
