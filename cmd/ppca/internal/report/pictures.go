package report

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"image"
	"image/png"
	"math"
	"slices"

	"gonum.org/v1/gonum/mat"

	"github.com/goppca/goppca/ppca"
)

// A gallery is a grid of pictures.
type gallery struct {
	Title  string
	Head   []string
	Strips []strip
}

// A strip is a row of PNG pictures in base 64.
type strip struct {
	Name     string
	Pictures []string
}

const (
	stripLength = 7  // pictures, from −3 to +3
	mostWalks   = 50 // in all the groups together
	widestSide  = 56 // of a picture, in pixels
)

// pictures shows the model of rows that are images.
func (s *study) pictures(context.Context) (*section, error) {
	if s.Image == (image.Point{}) {
		return nil, nil
	}
	p := s.newPainter()
	f := figure{Caption: fmt.Sprintf("Each walk starts from the mean and moves one latent coordinate, in standard deviations, so it shows what that component changes. "+
		"Samples are drawn from the model, as signal alone and with its noise; the closer they come to real rows, the more the model has caught. "+
		"Black is %s or less, and white is %s or more.", number(p.black), number(p.white))}
	walks := min(s.k, mostWalks/len(s.shownGroups()))
	if walks < s.k {
		f.Caption += fmt.Sprintf(" The first %d of the %d components are walked.", walks, s.k)
	}
	f.Caption += s.groupsNote()
	samples, err := s.samples(p)
	f.Galleries = append(f.Galleries, samples)
	for _, g := range s.shownGroups() {
		for from := 0; from < walks && err == nil; from += 8 {
			var walked gallery
			walked, err = s.walk(p, g, from, min(from+8, walks))
			f.Galleries = append(f.Galleries, walked)
		}
	}
	return &section{"pictures", "The model in pictures", []figure{f}}, errors.Join(err, p.err)
}

// samples shows the means, some rows, and draws from the model.
func (s *study) samples(p *painter) (gallery, error) {
	const draws = 2 * stripLength
	var signal, noisy mat.Dense
	err := errors.Join(
		s.m.SampleTo(&signal, draws, &ppca.SampleOptions{Seed: s.Diagnose.Seed, Noise: new(0.0)}),
		s.m.SampleTo(&noisy, draws, &ppca.SampleOptions{Seed: s.Diagnose.Seed}))
	if err != nil {
		return gallery{}, err
	}
	groups := first(s.groups, 4*stripLength)
	means := mat.NewDense(len(groups), s.d, nil)
	for i, g := range groups {
		means.SetRow(i, s.restored(g.Mean()))
	}
	return gallery{Title: "The mean, real rows and samples", Strips: slices.Concat(
		p.strips("mean", means), p.strips("rows", s.gather(first(s.rows, draws))), p.strips("signal", &signal), p.strips("+ noise", &noisy),
	)}, nil
}

// walk moves each of the latent coordinates [from, to) of g in turn.
func (s *study) walk(p *painter, g group, from, to int) (gallery, error) {
	out := gallery{Title: g.titled("Walks along the components"), Head: []string{"−3", "−2", "−1", "mean", "+1", "+2", "+3"}}
	var x mat.Dense
	for l := from; l < to; l++ {
		z := mat.NewDense(stripLength, s.k, nil)
		z.SetCol(l, []float64{-3, -2, -1, 0, 1, 2, 3})
		if err := g.DecodeTo(&x, z); err != nil {
			return out, err
		}
		out.Strips = append(out.Strips, p.strips(fmt.Sprintf("z%d", l+1), &x)...)
	}
	return out, nil
}

// A painter turns rows into pictures, all on one scale of greys.
type painter struct {
	size         image.Point
	black, white float64
	err          error
}

// newPainter takes the greys from the data, but for its most extreme cells.
func (s *study) newPainter() *painter {
	const extreme = 200 // one cell in so many, at each end
	cells := slices.DeleteFunc(s.gather(first(s.rows, 1+200_000/s.d)).RawMatrix().Data, math.IsNaN)
	slices.Sort(cells)
	p := &painter{size: s.Image, black: cells[len(cells)/extreme], white: cells[len(cells)-1-len(cells)/extreme]}
	if p.black == p.white {
		p.black, p.white = cells[0], cells[len(cells)-1]
	}
	return p
}

// strips paints the rows of x. The first strip has the name.
func (p *painter) strips(name string, x *mat.Dense) (strips []strip) {
	for rows := range slices.Chunk(upTo(x.RawMatrix().Rows), stripLength) {
		next := strip{Name: name}
		for _, i := range rows {
			var file bytes.Buffer
			p.err = errors.Join(p.err, png.Encode(&file, p.paint(x.RawRowView(i))))
			next.Pictures = append(next.Pictures, base64.StdEncoding.EncodeToString(file.Bytes()))
		}
		strips, name = append(strips, next), ""
	}
	return strips
}

// paint returns a row as a picture, with squares of pixels averaged if it is
// large. A hole is mid-grey.
func (p *painter) paint(row []float64) *image.Gray {
	step := (max(p.size.X, p.size.Y)-1)/widestSide + 1
	picture := image.NewGray(image.Rect(0, 0, (p.size.X-1)/step+1, (p.size.Y-1)/step+1))
	sums, counts := make([]float64, len(picture.Pix)), make([]float64, len(picture.Pix))
	for j, v := range row {
		if at := picture.PixOffset(j%p.size.X/step, j/p.size.X/step); !math.IsNaN(v) {
			sums[at] += v - p.black
			counts[at]++
		}
	}
	for at, sum := range sums {
		level := sum / counts[at] / (p.white - p.black)
		if math.IsNaN(level) {
			level = 0.5
		}
		picture.Pix[at] = uint8(math.Round(255 * min(1, max(0, level))))
	}
	return picture
}
