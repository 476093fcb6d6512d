// Command service judges rows that are posted to it, with a model that follows them.
//
//	ppca calibrate examples/sensors.csv -k 1 -o sensors.json
//	go run ./examples/service -model sensors.json -state sensors.state &
//	curl -d '[3, -6]' localhost:8080/rows    # null is a missing value
//	curl localhost:8080/model
package main

import (
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"log"
	"math"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/goppca/goppca/ppca"
)

func main() {
	model := flag.String("model", "model.json", "the `file` from ppca calibrate to start from")
	halfLife := flag.Float64("half-life", 1000, "the `rows` after which a row counts for half")
	state := flag.String("state", "monitor.state", "the `file` that keeps what was learnt; if it exists, it overrules -model and -half-life")
	address := flag.String("listen", "localhost:8080", "the `address` to serve on")
	flag.Parse()

	monitor, err := open(*state, *model, *halfLife)
	if err != nil {
		log.Fatal(err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", *address)
	if err == nil {
		err = serve(ctx, listener, monitor, *state)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// open returns the monitor of the last run, or else a new one.
func open(state, model string, halfLife float64) (*ppca.Monitor, error) {
	data, err := os.ReadFile(state)
	if err == nil {
		monitor := new(ppca.Monitor)
		return monitor, monitor.UnmarshalBinary(data)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	file, err := os.Open(model)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	m, err := ppca.Load(file)
	if err != nil {
		return nil, err
	}
	return ppca.NewMonitor(m, halfLife)
}

// serve answers requests until ctx ends. It saves the monitor now and then, and
// once more after the last request.
func serve(ctx context.Context, listener net.Listener, monitor *ppca.Monitor, state string) error {
	server := &http.Server{Handler: routes(monitor), ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	failed, ticks := make(chan error, 1), time.Tick(time.Minute)
	go func() { failed <- server.Serve(listener) }()
	for {
		select {
		case <-ticks:
			if err := save(monitor, state); err != nil {
				log.Print(err)
			}
		case err := <-failed:
			return errors.Join(err, save(monitor, state))
		case <-ctx.Done():
			return errors.Join(server.Shutdown(context.WithoutCancel(ctx)), save(monitor, state))
		}
	}
}

// save replaces the file in one step, so that a crash leaves the last state whole.
func save(monitor *ppca.Monitor, state string) error {
	data, err := monitor.MarshalBinary()
	if err != nil {
		return err
	}
	file, err := os.OpenFile(state+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), state)
}

type verdict struct {
	PValue  float64  `json:"p_value"`
	Anomaly bool     `json:"anomaly"`
	Causes  []string `json:"causes,omitempty"`
}

// routes takes no lock: a monitor is safe for concurrent use.
func routes(monitor *ppca.Monitor) http.Handler {
	const longestRow = 1 << 20 // bytes
	names := monitor.Model().Features()
	mux := http.NewServeMux()
	mux.HandleFunc("POST /rows", func(w http.ResponseWriter, r *http.Request) {
		a, err := observe(monitor, http.MaxBytesReader(w, r.Body, longestRow))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		v := verdict{PValue: a.PValue, Anomaly: a.Anomaly}
		for _, c := range a.Causes {
			v.Causes = append(v.Causes, fmt.Sprintf("%s is %g, not about %.4g", names[c.Feature], c.Seen, c.Expected))
		}
		reply(w, v)
	})
	mux.HandleFunc("GET /model", func(w http.ResponseWriter, _ *http.Request) { reply(w, monitor.Model()) })
	return mux
}

// observe gives the monitor the row that body holds as a JSON array.
func observe(monitor *ppca.Monitor, body io.Reader) (ppca.Assessment, error) {
	var cells []*float64
	data, err := io.ReadAll(body)
	if err == nil {
		err = json.Unmarshal(data, &cells)
	}
	if err != nil {
		return ppca.Assessment{}, err
	}
	row := make([]float64, len(cells))
	for j, cell := range cells {
		if row[j] = math.NaN(); cell != nil {
			row[j] = *cell
		}
	}
	return monitor.Observe(row)
}

func reply(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	if err := json.NewEncoder(w).Encode(v); err != nil {
		log.Print(err)
	}
}
