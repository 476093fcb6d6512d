package bench

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/backend"
	"github.com/goppca/goppca/bench/internal/machine"
	"github.com/goppca/goppca/bench/internal/workload"
)

var (
	backendList  = flag.String("backends", "simd", "comma-separated backends, or all")
	workloadList = flag.String("workloads", "", "comma-separated workloads in place of each benchmark's own")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if flag.Lookup("test.bench").Value.String() != "" {
		fmt.Println(strings.Join(machine.Config(), "\n"))
		fmt.Println("Unit GFLOPS better=higher\nUnit iterations better=lower")
	}
	os.Exit(m.Run())
}

// eachBackend calls f for each chosen backend, with its part of a benchmark name.
func eachBackend(b *testing.B, f func(name string, be backend.Backend)) {
	backends, err := machine.Backends(*backendList)
	require.NoError(b, err)
	for _, be := range backends {
		f("backend="+be.Info().Name, be)
	}
}

// A problem is a workload whose matrix is made only if a benchmark that runs needs it.
type problem struct {
	workload.Workload
	once func() (*mat.Dense, error)
}

func (p problem) matrix(b *testing.B) *mat.Dense {
	x, err := p.once()
	if errors.Is(err, fs.ErrNotExist) {
		b.Skip(err)
	}
	require.NoError(b, err)
	return x
}

// eachProblem calls f for each chosen workload and backend, with their part of a
// benchmark name.
func eachProblem(b *testing.B, own string, f func(name string, p problem, be backend.Backend)) {
	if testing.Short() {
		own = "200x24x3,200x24x3:missing=0.2"
	}
	set, err := workload.Select(cmp.Or(*workloadList, own))
	require.NoError(b, err)
	for _, w := range set {
		p := problem{w, sync.OnceValues(w.Matrix)}
		eachBackend(b, func(name string, be backend.Backend) { f(name+"/"+w.Label(), p, be) })
	}
}

// loop times f, which does the given number of operations, or 0 if that is unknown.
func loop(b *testing.B, flops float64, f func() error) {
	b.ReportAllocs()
	for b.Loop() {
		if err := f(); err != nil {
			b.Fatal(err)
		}
	}
	if flops > 0 {
		b.ReportMetric(flops*float64(b.N)/b.Elapsed().Seconds()/1e9, "GFLOPS")
	}
}
