package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/internal/table"
	"github.com/goppca/goppca/ppca"
)

// curveOptions are the flags that each put a curve on some features.
var curveOptions = [...]struct {
	name, of string
	ppca.Transform
}{
	{"log", "log(x)", ppca.Transform{Curve: ppca.Log}},
	{"log1p", "log(1+x)", ppca.Transform{Curve: ppca.Log, Shift: 1, Min: new(0.0)}},
	{"sqrt", "the square root", ppca.Transform{Curve: ppca.Sqrt}},
	{"logit", "log(x/(1-x))", ppca.Transform{Curve: ppca.Logit}},
	{"asinh", "asinh(x)", ppca.Transform{Curve: ppca.Asinh}},
}

// transformFlags say how a fit transforms its features.
type transformFlags struct {
	features [len(curveOptions)][]string
	limits   string // MIN:MAX, or ""
}

func (t *transformFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	for i, o := range curveOptions {
		flags.StringSliceVar(&t.features[i], o.name, nil, fmt.Sprintf("fit %s of every feature, or of the `FEATURES` named after =", o.of))
		flags.Lookup(o.name).NoOptDefVal = "*"
	}
	flags.Func("limits", "keep every fill, draw and reconstruction within `MIN:MAX`, as in 1:6 or 0:", func(text string) error {
		t.limits = text
		_, _, err := t.bounds()
		return err
	})
}

func (t *transformFlags) given() bool { return fmt.Sprint(*t) != fmt.Sprint(transformFlags{}) }

func (t *transformFlags) bounds() (least, most *float64, err error) {
	from, to, ok := strings.Cut(t.limits, ":")
	bound := func(text string) *float64 {
		if text == "" {
			return nil
		}
		x, err := strconv.ParseFloat(text, 64)
		ok = ok && err == nil && math.Abs(x) <= ppca.LargestCell
		return &x
	}
	if least, most = bound(from), bound(to); t.limits != "" && (!ok || least != nil && most != nil && *least >= *most) {
		return nil, nil, errors.New("give a lower and a higher number, as in 1:6, or leave either out")
	}
	return least, most, nil
}

// explain adds a hint to the error of a file that may be a feature, as in --log dose.
func (t *transformFlags) explain(err error) error {
	for i, o := range curveOptions {
		if slices.Contains(t.features[i], "*") && errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%w; if that is a feature, join it to the flag, as in --%s=NAME", err, o.name)
		}
	}
	return err
}

// of returns the transform of each feature, or nil if none was asked for.
func (t *transformFlags) of(features []string) ([]ppca.Transform, error) {
	if !t.given() {
		return nil, nil
	}
	transforms, by := make([]ppca.Transform, len(features)), make([]string, len(features))
	for i, o := range curveOptions {
		for _, item := range t.features[i] {
			chosen := table.Choose(features, item)
			if chosen == nil {
				return nil, fmt.Errorf("--%s: there is no feature %q; the features are %s", o.name, item, table.List(features))
			}
			for _, j := range chosen {
				if by[j] != "" && by[j] != o.name {
					return nil, usagef("--%s and --%s both take feature %q; name the features of each, as in --%[1]s=a,b", by[j], o.name, features[j])
				}
				transforms[j], by[j] = o.Transform, o.name
			}
		}
	}
	least, most, err := t.bounds()
	for j := range transforms {
		transforms[j].Min, transforms[j].Max = cmp.Or(least, transforms[j].Min), most
	}
	return transforms, err
}

// describeCurves says which curves the features of m have, or returns "".
func describeCurves(m *ppca.Model) (text string) {
	counts := map[ppca.Curve]int{}
	for _, t := range m.Transforms() {
		counts[t.Curve]++
	}
	for _, curve := range slices.Sorted(maps.Keys(counts)) {
		if d, _ := m.Dims(); curve != ppca.Identity {
			text += fmt.Sprintf(", %v of %d of %d features", curve, counts[curve], d)
		}
	}
	return text
}

// partialCurves returns the transforms of m if some value lies outside their domain, or nil.
func partialCurves(m *ppca.Model) []ppca.Transform {
	transforms := m.Transforms()
	if slices.ContainsFunc(transforms, func(t ppca.Transform) bool { return t.Curve != ppca.Identity && t.From == t.To }) {
		return transforms
	}
	return nil
}

// onModelScale returns m and x in transformed units, with features named as in log(dose).
func onModelScale(m *ppca.Model, x mat.Matrix) (*ppca.Model, mat.Matrix, error) {
	transforms, names := m.Transforms(), m.Features()
	if transforms == nil {
		return m, x, nil
	}
	for j, t := range transforms {
		if t.Shift != 0 {
			names[j] += fmt.Sprintf("%+g", t.Shift)
		}
		if t.Curve != ppca.Identity {
			names[j] = fmt.Sprintf("%v(%s)", t.Curve, names[j])
		}
	}
	m, x, err := m.Transformed(x)
	if err == nil {
		m, err = m.WithFeatures(names)
	}
	return m, x, err
}
