// Package table reads and writes tables of observations: delimited text, NumPy
// arrays, Parquet files and Excel workbooks. docs/formats.md states the rules.
//
// A Reader presents one or more inputs as a single table, in blocks of rows.
// Each column is a feature, which is a float64 with NaN for missing, or a
// label, which is text, or is left out. A Writer takes the same blocks.
package table

// Limits on what is read. Each is stated in docs/formats.md.
const (
	maxColumns   = 1 << 21
	maxRecord    = 128 << 20 // bytes in a row of text, or in a run of lines without one
	maxCells     = 1 << 32   // in a table held in memory
	maxExpansion = 250       // of compressed data…
	freeBytes    = 32 << 20  // …once it has yielded this much
)

// Options say how to read a table. The zero value detects everything. Columns
// are given by name, by number from 1, as a range of either, or by a pattern.
type Options struct {
	Drop []string // columns to leave out
	ID   []string // columns that are labels, whatever they hold
	Keep []string // columns that are features, whatever they look like
	NA   []string // further spellings of a missing value

	Transpose bool        // the file has a feature in each row
	Separator byte        // between cells; ' ' means any run of spaces and tabs
	Decimal   byte        // '.' or ','; the other may then separate thousands
	Header    Header      // whether a row of names comes first
	Skip      []LineRange // lines to pass over
	Sheet     string      // of a workbook, or the array of an .npz file
	Comment   string      // starts a line that is no row; "" means #, and "none" that nothing does
	Unquoted  bool        // a quotation mark is a character like any other
	Strip     bool        // a number may have flags, a unit or a currency around it
	Trusted   bool        // compressed data may expand without limit

	// Features, unless nil, are the features to deliver, in order: those of a
	// model. Every other column is then a label. They are matched by name, or by
	// position where they are DefaultNames or the file has no names.
	Features []string

	// Layout, unless nil, makes the inputs further parts of a table that another
	// Reader has settled. They may then hold no rows.
	Layout *Layout

	// Compact keeps the features in their own storage, where Block.View finds them
	// and Block.Values does not. ReadAll then keeps sparse matrices, float32 and
	// integers of up to 16 bits, and Read keeps sparse matrices.
	Compact bool

	Verbatim bool // keep in each Block what Reader.Rewrite needs
	Labels   bool // fill Block.Labels, which is otherwise nil
	Workers  int  // goroutines; 0 means GOMAXPROCS

	// Live hands over the rows of a text as they arrive, where a pipe is slow to
	// fill a block. It needs Features.
	Live bool

	// KeepGoing gives a row of text that cannot be read a place in Block.Faults,
	// where it would otherwise end the reading.
	KeepGoing bool

	// Mappings, unless nil, lets ReadAll map a large .npy file rather than copy it.
	Mappings *Mappings

	// Progress, unless nil, is called after each block with the rows so far.
	Progress func(rows int64)
}

// Header says whether a table starts with a row of names.
type Header int

// The choices of Header.
const (
	DetectHeader Header = iota
	WithHeader
	WithoutHeader
)

// A LineRange is the lines from First to Last inclusive, counted from 1.
type LineRange struct{ First, Last int }

// A Role is what a column is used as.
type Role int

// The roles of a column.
const (
	Feature Role = iota
	Label
	LeftOut
)

// A Column describes one column of a table.
type Column struct {
	Name  string
	Role  Role
	Index int // the position among the features, or among the labels

	why string // the reason that it is not a feature
}

// A Layout is the settled columns of a table, in a form that JSON can carry.
type Layout struct {
	Columns []Column
	Named   bool // the names are the table's own
}

// Reasons that a column is not a feature, as a Reader's notes give them.
const (
	whyText       = "text"
	whyDate       = "date"
	whyIdentifier = "identifier"
	whyVectors    = "vectors as text, which only Parquet can give as numbers"
	whyNested     = "lists or records"
	whyExtra      = "not in the model"
	whyDropped    = "dropped"
	whyEmpty      = "empty"
)

// A decoder reads one input in one format.
type decoder interface {
	// describe returns what the start of the input shows.
	describe() *contents

	// read appends some rows to b, sending column c to to[c], or returns io.EOF.
	read(b *Block, to []target) error

	close()
}

// contents describes an input.
type contents struct {
	form     string    // the format, in words
	names    []string  // of the columns, or nil
	profiles []profile // one per column
	turned   bool      // the columns are the file's rows, which an option cannot give by number
	rows     int64     // an estimate, or -1
	notes    []string  // what was passed over; reading may add more
}

// A target says where the cells of a column go.
type target struct {
	feature, label int    // the index in a Block, or -1
	watch          *tally // counts the cells of a column whose role was inferred
}
