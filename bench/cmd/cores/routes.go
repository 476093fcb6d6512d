package main

import (
	"context"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// A route is one way through the library. prepare returns the job to measure.
type route struct {
	name      string
	workloads string // the default, for workload.Select
	prepare   func(ctx context.Context, x *mat.Dense, k, workers int) (job, error)
}

// A job returns the name of the method that it ran, if it has one.
type job func() (string, error)

var routes = []route{
	{"fit", "tall,images,mid,square,wide,missing", fit(ppca.Options{})},
	{"em", "tall", fit(ppca.Options{Method: ppca.MethodEM})},
	{"svd", "tall", fit(ppca.Options{Method: ppca.MethodSVD})},
	{"factor", "wide", fit(ppca.Options{Noise: ppca.Diagonal})},
	{"score", "images", score},
}

func fit(opt ppca.Options) func(context.Context, *mat.Dense, int, int) (job, error) {
	return func(ctx context.Context, x *mat.Dense, k, workers int) (job, error) {
		opt := opt
		opt.Workers = workers
		return func() (string, error) {
			m, err := ppca.Fit(ctx, x, k, &opt)
			if err != nil {
				return "", err
			}
			return m.Summary().Method.String(), nil
		}, nil
	}
}

func score(ctx context.Context, x *mat.Dense, k, workers int) (job, error) {
	m, err := ppca.Fit(ctx, x, k, nil)
	if err != nil {
		return nil, err
	}
	m = m.Using(nil, workers)
	var dst mat.VecDense
	do := func() (string, error) { return "", m.LogProbTo(&dst, x) }
	_, err = do() // a model prepares its tables at its first use
	return do, err
}
