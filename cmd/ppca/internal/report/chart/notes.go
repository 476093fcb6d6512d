package chart

import (
	"fmt"
	"math"
	"slices"
	"strings"
)

// A dot is a marker, in units of its radius.
type dot struct {
	Point
	Target float64 // the diameter of the disc that shows its Note
}

// shareThePointer gives each dot with a note a disc that no later dot covers. The
// disc reaches at most half way to an earlier dot. A dot too near to have one
// adds its note to that of the earlier.
func (d *Drawing) shareThePointer() {
	const (
		nearest   = 1.5 // pixels: a pointer cannot part dots that are nearer
		reach     = 6   // pixels, a little beyond the largest marker
		mostNotes = 12  // lines that a browser shows in one tip
	)
	type target struct {
		x, y  float64
		dot   *dot
		notes []string
	}
	grid := map[[2]int][]*target{} // in squares of twice the reach
	for _, l := range d.Layers {
		for i := range l.Dots {
			dot := &l.Dots[i]
			if dot.Note == "" {
				continue
			}
			t := &target{dot.X * l.Scale, dot.Y * l.Scale, dot, []string{dot.Note}}
			square := [2]int{int(t.x / (2 * reach)), int(t.y / (2 * reach))}
			neighbour, gap := t, 2.0*reach
			for around := range 9 {
				for _, o := range grid[[2]int{square[0] + around%3 - 1, square[1] + around/3 - 1}] {
					if squared := (o.x-t.x)*(o.x-t.x) + (o.y-t.y)*(o.y-t.y); squared < gap*gap {
						neighbour, gap = o, math.Sqrt(squared)
					}
				}
			}
			if gap < nearest {
				neighbour.notes, dot.Note = append(neighbour.notes, dot.Note), ""
			} else {
				dot.Target, grid[square] = tenths(gap/l.Scale), append(grid[square], t)
			}
		}
	}
	for _, square := range grid {
		for _, t := range square {
			if more := len(t.notes) - mostNotes + 1; more > 1 {
				t.notes = append(t.notes[:mostNotes-1], fmt.Sprintf("and %d more", more))
			}
			t.dot.Note = strings.Join(t.notes, "\n")
		}
	}
}

// apart returns notes beside their points and inside the plot. Each goes on the
// side where it hides the fewest dots, or is left out if it would hide another.
func (d *Drawing) apart(points []Point) (kept []Point) {
	const lineHeight, ascent, clearance = 14, 9, 7 // pixels
	for _, p := range points {
		half := textWidth(p.Note) / 2
		best, fewest := p, math.MaxInt
		for _, offset := range [][2]float64{{0, -clearance}, {0, clearance + ascent}, {half + clearance, ascent / 2}, {-half - clearance, ascent / 2}} {
			q := Point{tenths(min(max(p.X+offset[0], d.Left+half+2), d.Right-half-2)), tenths(p.Y + offset[1]), p.Note}
			clashes := slices.ContainsFunc(kept, func(o Point) bool {
				return math.Abs(q.X-o.X) < half+textWidth(o.Note)/2 && math.Abs(q.Y-o.Y) < lineHeight
			})
			if hidden := d.dotsWithin(q.X, q.Y-ascent/2, half, lineHeight/2); !clashes && hidden < fewest {
				best, fewest = q, hidden
			}
		}
		if fewest < math.MaxInt {
			kept = append(kept, best)
		}
	}
	return kept
}

// dotsWithin counts the dots so far that lie within dx and dy pixels of (x, y).
func (d *Drawing) dotsWithin(x, y, dx, dy float64) (n int) {
	for _, l := range d.Layers {
		for _, dot := range l.Dots {
			if math.Abs(dot.X*l.Scale-x) < dx && math.Abs(dot.Y*l.Scale-y) < dy {
				n++
			}
		}
	}
	return n
}

// textWidth returns about how many pixels text takes.
func textWidth(text string) (pixels float64) {
	const firstWide = '\u2e80' // where the scripts of East Asia start
	for _, letter := range text {
		if pixels += letterWidth; letter >= firstWide {
			pixels += letterWidth
		}
	}
	return pixels
}
