// Package names shortens the user's names for display.
package names

import (
	"slices"
	"strconv"
	"unicode/utf8"
)

// Clip returns valid text of at most limit letters. It cuts out the middle, since
// long names often differ only at their ends.
func Clip(text string, limit int) string {
	if len(text) <= limit && utf8.ValidString(text) {
		return text
	}
	return string(clip([]rune(text), limit))
}

func clip(letters []rune, limit int) []rune {
	if len(letters) <= limit {
		return letters
	}
	return slices.Concat(letters[:limit/2], []rune{'…'}, letters[len(letters)-(limit-1)/2:])
}

// Short returns each name in at most limit letters, of which there are 20 or more,
// so that names that differ can still be told apart. Names that would be clipped
// alike show the part in which they differ, and failing that their position.
func Short(names []string, limit int) []string {
	short := make([]string, len(names))
	for i, name := range names {
		short[i] = Clip(name, limit)
	}
	for _, group := range confused(names, short) {
		letters := make([][]rune, len(group))
		for at, i := range group {
			letters[at] = []rune(names[i])
		}
		before, after := shared(letters)
		for at, i := range group {
			short[i] = excerpt(letters[at], before, after, limit)
		}
	}
	for _, group := range confused(names, short) {
		for _, i := range group {
			position := " #" + strconv.Itoa(i+1)
			short[i] = Clip(short[i], limit-len(position)) + position
		}
	}
	return short
}

// confused returns the groups of positions that have one short name for several
// names. It ignores names that are shown whole.
func confused(names, short []string) (groups [][]int) {
	alike := map[string][]int{}
	for i, s := range short {
		if s != names[i] {
			alike[s] = append(alike[s], i)
		}
	}
	for _, group := range alike {
		if slices.ContainsFunc(group, func(i int) bool { return names[i] != names[group[0]] }) {
			groups = append(groups, group)
		}
	}
	return groups
}

// shared returns how many letters all the names have in common at their start, and
// how many more at their end.
func shared(names [][]rune) (before, after int) {
	first := names[0]
	for !slices.ContainsFunc(names, func(n []rune) bool { return before >= len(n) || n[before] != first[before] }) {
		before++
	}
	for !slices.ContainsFunc(names, func(n []rune) bool { return before+after >= len(n) || n[len(n)-1-after] != first[len(first)-1-after] }) {
		after++
	}
	return before, after
}

// excerpt returns the start of a name and the part between the given numbers of
// letters at its start and end, with what fits of its surroundings.
func excerpt(name []rune, before, after, limit int) string {
	const ellipses = 2
	start := min(before, limit/5)
	room := limit - start - ellipses
	context := max(1, min(limit/4, (room-(len(name)-before-after))/2))
	from, to := max(start, before-context), min(len(name), len(name)-after+context)
	text := string(name[:start])
	if from > start {
		text += "…"
	}
	if text += string(clip(name[from:to], room)); to < len(name) {
		text += "…"
	}
	return text
}
