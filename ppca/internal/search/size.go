package search

import (
	"fmt"
	"math"

	"github.com/goppca/goppca/ppca/internal/lingauss"
)

// CheckSize refuses a problem whose tables pass their limit, or whose workspace
// would not fit in the memory that the process may have. The Go runtime cannot
// recover from running out.
func (p *Problem) CheckSize() error {
	const (
		vectors             = 22        // as long as the parameters: two points, three secants, the sums and the conditioners
		tables, priorTables = 3, 4      // of d packed matrices: the terms and two sums; and the covariances
		garbage             = 1.5       // the heap, over what is live in it
		trivial             = 256 << 20 // bytes that are not worth asking the system about
	)
	d, k := float64(p.features()), float64(p.K)
	if p.Prior != nil {
		k = min(k, float64(p.rows()))
	}
	numbers, table := vectors*d*(k+2), d*(k+1)*(k+2)/2
	switch holes := p.Columns.Missing - p.Columns.Empty*p.features(); {
	case holes > 0 && table > lingauss.MaxTable:
		return fmt.Errorf("ppca: with missing values, d(k+1)(k+2)/2 may be at most %d, and it is %.0f: use a smaller k", lingauss.MaxTable, table)
	case p.Prior != nil:
		numbers += (tables + priorTables) * table
	case holes > p.K: // fewer are all taken off the complete posterior, one by one
		numbers += tables * table
	}
	if need := garbage * 8 * float64(p.Groups) * numbers; need > trivial {
		if limit := memoryLimit(); need > limit {
			return fmt.Errorf("ppca: EM with %.0f features and k = %d needs about %.1f GB of memory, and this process can have %.1f GB more: use a smaller k", d, p.K, need/1e9, math.Max(limit, 0)/1e9)
		}
	}
	return nil
}
