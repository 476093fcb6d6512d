package workload

import (
	"fmt"
	"maps"
	"math"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

func named(name string, n, d, k int, missing float64) Workload {
	w := Shape(n, d, k)
	w.Name, w.Missing = name, missing
	return w
}

// Complete returns the six standard workloads without holes. One of them,
// "images", is the Fashion-MNIST training set.
func Complete() []Workload {
	return []Workload{
		named("small", 2000, 64, 10, 0),
		named("tall", 200000, 100, 10, 0),
		{Name: "images", N: 60000, D: 784, K: 50, images: true},
		named("mid", 20000, 2000, 20, 0),
		named("square", 5000, 5000, 20, 0),
		named("wide", 500, 50000, 10, 0),
	}
}

// Hard returns the complete shapes on which exact methods gain least: k beyond the
// signal's rank, and a large k.
func Hard() []Workload {
	beyond := func(name string, n, d, k, rank int) Workload {
		w := named(name, n, d, k, 0)
		w.Rank = rank
		return w
	}
	return []Workload{
		beyond("beyond", 9000, 1800, 30, 6),
		beyond("beyond-wide", 1500, 12000, 40, 10),
		named("many", 8000, 3000, 100, 0),
		named("many-tall", 40000, 900, 80, 0),
	}
}

// Holes returns the three standard workloads with missing cells.
func Holes() []Workload {
	return []Workload{
		named("holes", 20000, 200, 10, 0.2),
		named("holes-wide", 500, 5000, 10, 0.3),
		named("holes-sparse", 10000, 1000, 10, 0.9),
	}
}

// HolesGrid returns 5000×200 workloads with 1% and 50% missing and k from 2 to 50.
func HolesGrid() []Workload {
	var grid []Workload
	for _, percent := range []int{1, 50} {
		for _, k := range []int{2, 10, 25, 50} {
			grid = append(grid, named(fmt.Sprintf("holes%d-k%d", percent, k), 5000, 200, k, float64(percent)/100))
		}
	}
	return grid
}

// Unseen draws a dozen shapes, different for each seed, to check speed where
// nothing was tuned. Together they cover d from 8 to 100000, k from 1 to 200,
// 1 to 30 million cells, prime sizes, and slow and fast decay.
func Unseen(seed uint64) []Workload {
	const count = 12
	rng := rand.New(rand.NewPCG(seed, count))
	decays := []float64{0.25, 0.5, 1, 2}
	ks := rng.Perm(count)
	// The largest k needs room on both sides, so it goes to a middling d.
	i, j := slices.Index(ks, count-1), count/2+rng.IntN(2)
	ks[i], ks[j] = ks[j], ks[i]

	// stratum draws from the i-th of count parts of [0, 1]; the ends are exact.
	stratum := func(i int) float64 {
		if i == 0 || i == count-1 {
			return float64(i) / (count - 1)
		}
		return (float64(i) + rng.Float64() - 0.5) / (count - 1)
	}
	set := make([]Workload, count)
	for i, decay := range rng.Perm(count) {
		d, k := geometric(8, 100000, stratum(i)), geometric(1, 200, stratum(ks[i]))
		if i%2 == 0 && i > 0 {
			d = nextPrime(d)
		}
		k = min(k, d/3)
		n := max(geometric(1e6, 3e7, rng.Float64())/d, min(4*k, 3e7/d), 40)
		if i%3 != 0 {
			n = nextPrime(n)
		}
		set[i] = named(fmt.Sprintf("unseen%d", i+1), n, d, min(k, n/4), 0)
		set[i].Decay, set[i].Seed = decays[decay%len(decays)], seed
	}
	return set
}

// geometric interpolates between lo and hi on a logarithmic scale.
func geometric(lo, hi, t float64) int { return int(math.Round(lo * math.Pow(hi/lo, t))) }

func nextPrime(n int) int {
	for !big.NewInt(int64(n)).ProbablyPrime(0) {
		n++
	}
	return n
}

// Select returns the workloads of a comma-separated list. Each item is one of
//
//	complete, missing, grid, hard the sets Complete, Holes, HolesGrid and Hard
//	unseen                        Unseen(1), or with unseen:seed=S another dozen
//	float32, bytes, sparse        sets in other storage, for Stored
//	tall, holes50-k10, unseen7    one member of those sets
//	NxDxK                         Shape(N, D, K)
//
// followed by any of :rank=, :decay=, :noise=, :missing=, :seed=, :storage= and :density=, as in
// "3000x500x20:decay=2:missing=0.1".
func Select(list string) ([]Workload, error) {
	var all []Workload
	for item := range strings.SplitSeq(list, ",") {
		set, err := selectItem(strings.TrimSpace(item))
		if err != nil {
			return nil, fmt.Errorf("workload %q: %w", item, err)
		}
		all = append(all, set...)
	}
	return all, nil
}

func selectItem(item string) ([]Workload, error) {
	name, settings, changed := strings.Cut(item, ":")
	// The seed decides the unseen shapes, so it is needed before the lookup.
	first := Workload{Seed: 1}
	if err := first.apply(settings); err != nil {
		return nil, err
	}
	set, err := lookup(name, first.Seed)
	if err != nil || !changed {
		return set, err
	}
	for i := range set {
		set[i].Name += ":" + settings
		if err := set[i].apply(settings); err != nil {
			return nil, err
		}
	}
	return set, nil
}

func lookup(name string, seed uint64) ([]Workload, error) {
	sets := map[string][]Workload{"complete": Complete(), "missing": Holes(), "grid": HolesGrid(), "hard": Hard(), "unseen": Unseen(seed)}
	maps.Copy(sets, storedSets())
	if set, ok := sets[name]; ok {
		return set, nil
	}
	for _, set := range sets {
		if i := slices.IndexFunc(set, func(w Workload) bool { return w.Name == name }); i >= 0 {
			return set[i : i+1], nil
		}
	}
	var n, d, k int
	if _, err := fmt.Sscanf(name, "%dx%dx%d", &n, &d, &k); err != nil || Shape(n, d, k).Name != name {
		return nil, fmt.Errorf("want complete, missing, grid, unseen, hard, float32, bytes, sparse, a member of one such as tall, or a shape such as 2000x64x10")
	}
	return []Workload{Shape(n, d, k)}, nil
}

// apply changes w by colon-separated key=value settings.
func (w *Workload) apply(settings string) error {
	numbers := map[string]*float64{"decay": &w.Decay, "noise": &w.Noise, "missing": &w.Missing, "density": &w.Density}
	for setting := range strings.FieldsFuncSeq(settings, func(r rune) bool { return r == ':' }) {
		key, value, _ := strings.Cut(setting, "=")
		var err error
		switch {
		case key == "seed":
			w.Seed, err = strconv.ParseUint(value, 10, 64)
		case key == "rank":
			w.Rank, err = strconv.Atoi(value)
		case key == "storage":
			w.Storage = value
		case numbers[key] != nil:
			*numbers[key], err = strconv.ParseFloat(value, 64)
		default:
			return fmt.Errorf("unknown setting %q: want rank, decay, noise, missing, seed, storage or density", key)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", key, err)
		}
	}
	return nil
}
