package table

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var (
	// shardName matches a table's file, or the part-00000 and 000000_0 of Hadoop and Hive.
	shardName = regexp.MustCompile(`(?i)(?:\.(csv|tsv|tab|txt|dat|npy|npz|mtx|parquet|parq|pq|xlsx)|^(?:part|\d)[^.]*)(?:\.(?:gz|zst|bz2))?$`)

	// aside matches what is in a folder of shards without being one.
	aside = regexp.MustCompile(`(?i)^(?:[._]|~\$|readme|licen[cs]e)`)

	partitionName = regexp.MustCompile(`([^/=]+)=([^/]*)/`)

	digits = regexp.MustCompile(`\d+`)
)

// A partition is a label that all the rows of a shard share, and that the name of a
// folder gives, as year=2024 does.
type partition struct{ name, value string }

// Shards returns the file at path or, for a folder, the tables in and below it. They
// come in the order of their names, in which numbers count by value.
func Shards(path string) (inputs []Input, err error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return []Input{File(path)}, nil //nolint:nilerr // opening it will say what is wrong
	}
	shards, err := shardsIn(path)
	for _, shard := range shards {
		in := File(strings.TrimSuffix(path, "/") + "/" + shard)
		for _, m := range partitionName.FindAllStringSubmatch(shard, -1) {
			value, err := url.PathUnescape(m[2])
			if err != nil {
				value = m[2]
			}
			in.partitions = append(in.partitions, partition{m[1], strings.TrimPrefix(value, "__HIVE_DEFAULT_PARTITION__")})
		}
		inputs = append(inputs, in)
	}
	return inputs, located(path, err)
}

// withPartitions returns the contents with a further column for each partition, and
// those partitions. One that the file stores is left to it.
func (in contents) withPartitions(partitions []partition) (_ *contents, added []partition) {
	for _, p := range partitions {
		if in.names != nil && !slices.Contains(in.names, p.name) {
			in.names, in.profiles = append(slices.Clip(in.names), p.name), append(slices.Clip(in.profiles), profile{label: whyText, opaque: true})
			added = append(added, p)
		}
	}
	return &in, added
}

func shardsIn(folder string) ([]string, error) {
	kinds, keys := map[string]bool{}, map[string]string{}
	err := fs.WalkDir(os.DirFS(folder), ".", func(path string, e fs.DirEntry, err error) error {
		switch m := shardName.FindStringSubmatch(filepath.Base(path)); {
		case err != nil || path == ".":
			return err
		case e.IsDir() && e.Name() == "_delta_log":
			return fmt.Errorf("this is a Delta table, whose folder also holds deleted rows; %s", saveAsTable)
		case aside.MatchString(e.Name()) && e.IsDir():
			return fs.SkipDir
		case m != nil && !e.IsDir() && !aside.MatchString(e.Name()):
			kinds["."+strings.ToLower(m[1])] = true
			keys[path] = digits.ReplaceAllStringFunc(path, func(n string) string { return fmt.Sprintf("%020s", n) })
		}
		return nil
	})
	switch {
	case err != nil:
		return nil, err
	case len(kinds) == 0:
		return nil, fmt.Errorf("the folder holds no table: %w", ErrNoRows)
	case len(kinds) > 1:
		return nil, fmt.Errorf("the folder holds tables of several kinds, %s; name the files to read", List(slices.Sorted(maps.Keys(kinds))))
	}
	return slices.SortedFunc(maps.Keys(keys), func(a, b string) int { return cmp.Or(cmp.Compare(keys[a], keys[b]), cmp.Compare(a, b)) }), nil
}
