package lingauss

import (
	"sync"

	"gonum.org/v1/gonum/blas/blas64"

	"github.com/goppca/goppca/internal/dense"
	"github.com/goppca/goppca/internal/vec"
	"github.com/goppca/goppca/ppca/internal/data"
)

// A feature's terms are what observing it adds to a row's posterior precision, packed,
// then to its bias if there is one, and then to its normalising constant, beyond the
// features' mean log 2πψ. They are the same for every row, and so are tabulated.

// MaxTable is the most numbers that the d×k(k+1)/2 tables for rows with holes
// may hold.
const MaxTable = 1 << 29

// constantTerm is the position of the last of a feature's terms.
func (p *Conditioner) constantTerm() int { return vec.Packed(p.K) + len(p.bias) }

// termsWidth is the length of a feature's terms in float64.
func (p *Conditioner) termsWidth() int { return vec.Padded(p.constantTerm() + 1) }

// tabulates reports whether p has room and use for a table of terms.
func (p *Conditioner) tabulates() bool { return p.D*p.termsWidth() <= MaxTable && !p.byProducts() }

// finishTerms adds to qqᵀ the rest of feature j's terms.
func (p *Conditioner) finishTerms(terms []float64, j int) {
	if p.Covariances != nil {
		factor, packed := p.uncertaintyOf(j)
		vec.Axpy(terms, factor, packed)
	}
	terms[p.constantTerm()] += p.logNoise[j] - p.meanLogNoise
}

// tabulate returns a row of terms for each feature.
func (p *Conditioner) tabulate(workers int, format vec.Format) blas64.General {
	const stripCells = 4 << 10 // numbers, so that a strip's terms stay in the L1 cache
	width := p.termsWidth()
	table := vec.AlignedRows(p.storage(int(format)), p.D, format.Words(width))
	workers = Share(workers, p.D*width*ScalarCost/2)
	if p.Covariances != nil {
		p.uncertainty() // while all the workers are free to help
	}
	data.Blocks(p.D, workers, max(32, stripCells/width&^7), func(_, j0, j1 int) {
		buf := newScratch()
		defer buf.free()
		q, byEntry := dense.Cols(p.Q, j0, j1), dense.Reuse(&buf[0], width, j1-j0)
		for a := range p.K {
			vec.MulRows(dense.Rows(byEntry, vec.Packed(a), vec.Packed(a+1)), dense.Rows(q, 0, a+1), dense.Row(q, a))
		}
		clear(dense.Rows(byEntry, vec.Packed(p.K), width).Data)
		byFeature := dense.Reuse(&buf[1], j1-j0, width)
		vec.Transpose(byFeature, byEntry)
		for j := j0; j < j1; j++ {
			terms, row := dense.Row(byFeature, j-j0), dense.Row(table, j)
			p.finishTerms(terms, j)
			clear(row[width>>format:])
			format.Store(row, 0, terms)
		}
	})
	return table
}

// tabulated reports whether b takes the features' terms from a table.
func (b *Block) tabulated() bool { return !b.fewHoles && b.C.tabulates() }

// termsOf returns feature j's terms without a table. They are valid until the next call.
func (b *Block) termsOf(j int) []float64 {
	terms := dense.Zeroed(b.factored.work, b.C.termsWidth())
	b.factored.work = terms
	addOuter(terms, dense.Row(b.C.byFeature(), j))
	b.C.finishTerms(terms, j)
	return terms
}

// spareTables holds the storage of recycled tables. On wide data, fresh pages for
// each iteration cost about as much as filling them.
var spareTables [len(Conditioner{}.tables)]sync.Pool

// storage returns room for one of p.tables.
func (p *Conditioner) storage(table int) *[]float64 {
	if p.tables[table], _ = spareTables[table].Get().(*[]float64); p.tables[table] == nil {
		p.tables[table] = new([]float64)
	}
	return p.tables[table]
}

// Recycle gives the storage of p's tables to later densities. p must not be used again.
func (p *Density) Recycle() {
	for _, c := range p.Groups {
		for i, table := range c.tables {
			if table != nil {
				spareTables[i].Put(table)
			}
		}
	}
}
