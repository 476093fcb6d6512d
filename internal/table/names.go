package table

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/unicode/norm"

	brief "github.com/goppca/goppca/internal/names"
)

// DefaultNames returns the names of d columns that have none: V1, V2 and so on.
func DefaultNames(d int) []string {
	names := make([]string, d)
	for j := range names {
		names[j] = defaultName(j)
	}
	return names
}

func defaultName(j int) string { return "V" + strconv.Itoa(j+1) }

func isDefaultName(name string) bool {
	return len(name) > 1 && name[0] == 'V' && strings.Trim(name[1:], "0123456789") == ""
}

// cleanName returns the one spelling of a name that a model file can hold.
func cleanName(name string) string {
	name = strings.TrimSpace(norm.NFC.String(strings.ToValidUTF8(name, "\ufffd")))
	if rest, ok := strings.CutPrefix(name, "'"); ok && isFormula(rest) {
		return rest // as a Writer guarded it
	}
	return name
}

// columnNames cleans the names of d columns, or nil, and makes them distinct. A blank name becomes the
// default, except in the first column, where it marks an index. A repeated one
// gains .1, .2 and so on. It also returns the names that it so changed.
func columnNames(raw []string, d int) (names, renamed []string) {
	if raw == nil {
		return DefaultNames(d), nil
	}
	names = make([]string, len(raw))
	uses := make(map[string]int, len(raw))
	for j, name := range raw {
		if names[j] = cleanName(name); names[j] == "" && j > 0 {
			names[j] = defaultName(j)
		}
		uses[names[j]] = 0
	}
	if len(uses) == len(names) {
		return names, nil
	}
	for j, name := range names {
		for taken := uses[name] > 0; taken; uses[name]++ {
			names[j] = name + "." + strconv.Itoa(uses[name])
			if _, taken = uses[names[j]]; !taken {
				renamed = append(renamed, names[j])
				break
			}
		}
		uses[names[j]] = max(1, uses[names[j]])
	}
	return names, renamed
}

// A directory finds columns by name.
type directory struct {
	names         []string
	exact, folded map[string]int // each made on first use
	unnumbered    bool           // choose takes no numbers
}

// choose returns the columns that an item of a list gives: a name, a number from
// 1, a range such as 3-7, 3- or a:f, or a pattern with * and ?.
func (d *directory) choose(item string) (columns []int) {
	one := func(text string) int {
		c := d.find(text)
		if n, err := strconv.Atoi(strings.TrimSpace(text)); c < 0 && err == nil && n > 0 && n <= len(d.names) && !d.unnumbered {
			c = n - 1
		}
		return c
	}
	first := one(item)
	last := first
	for i := 1; i < len(item) && (first < 0 || last < first); i++ {
		if item[i] == '-' || item[i] == ':' {
			if first, last = one(item[:i]), len(d.names)-1; i+1 < len(item) {
				last = one(item[i+1:])
			}
		}
	}
	for c := first; first >= 0 && c <= last; c++ {
		columns = append(columns, c)
	}
	if columns != nil {
		return columns
	}
	if !strings.ContainsAny(item, "*?") {
		item += "[*]" // the elements of a vector
	}
	pattern := regexp.MustCompile("(?s)^" + strings.NewReplacer(`\*`, ".*", `\?`, ".").Replace(regexp.QuoteMeta(cleanName(item))) + "$")
	for c, name := range d.names {
		if pattern.MatchString(name) {
			columns = append(columns, c)
		}
	}
	return columns
}

// find returns the column of that name, or else the only one that differs from
// it in case or spacing alone, or else -1.
func (d *directory) find(name string) int {
	if d.exact == nil {
		d.exact = indexNames(d.names, func(s string) string { return s })
	}
	name = cleanName(name)
	if c, ok := d.exact[name]; ok {
		return c
	}
	if d.folded == nil {
		d.folded = indexNames(d.names, fold)
	}
	if c, ok := d.folded[fold(name)]; ok {
		return c
	}
	return -1
}

// findAll returns the column of each name, and the names that have none of
// their own.
func (d *directory) findAll(names []string) (columns []int, absent []string) {
	columns = make([]int, len(names))
	claims := make([]int, len(d.names))
	for j, name := range names {
		if columns[j] = d.find(name); columns[j] >= 0 {
			claims[columns[j]]++
		}
	}
	for j, c := range columns {
		if c < 0 || claims[c] > 1 && d.names[c] != names[j] {
			columns[j] = -1
			absent = append(absent, names[j])
		}
	}
	return columns, absent
}

func indexNames(names []string, key func(string) string) map[string]int {
	index := make(map[string]int, len(names))
	for c, name := range names {
		k := key(name)
		if _, ok := index[k]; ok {
			c = -1
		}
		index[k] = c
	}
	return index
}

// fold also drops a leading #, which a first name loses if its header is taken for
// NumPy's comment.
func fold(name string) string {
	return strings.ToLower(strings.Join(strings.Fields(strings.TrimLeft(name, "#")), " "))
}

// List quotes the first few names for a message, and counts the rest.
func List(names []string) string {
	const most = 8
	quoted := brief.Short(names[:min(most, len(names))], mostLetters)
	for i, name := range quoted {
		quoted[i] = strconv.Quote(name)
	}
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(quoted, ", "), len(names)-most)
	}
	return strings.Join(quoted, ", ")
}

// mostLetters bounds a name in a list. One on its own may have twice as many, since
// there are no others to tell what sets it apart.
const mostLetters = 60

// quote makes a file's text short and safe to show on a terminal.
func quote[T string | []byte](text T) string {
	if most := 2 * mostLetters; len(text) > most {
		return strconv.Quote(brief.Clip(string(text), most))
	}
	return strconv.Quote(string(text))
}

// GivingWay returns columns, with "_input" after any name that a result takes.
func GivingWay(columns, results []Column) []Column {
	columns = slices.Clone(columns)
	for i := range columns {
		for slices.ContainsFunc(results, func(c Column) bool { return c.Name == columns[i].Name }) {
			columns[i].Name += "_input"
		}
	}
	return columns
}

// Choose returns the places among names that an item of a list gives: a name, a range
// such as a:f, or a pattern with * and ?.
func Choose(names []string, item string) []int {
	return (&directory{names: names, unnumbered: true}).choose(item)
}
