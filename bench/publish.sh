#!/bin/sh
# Puts each NAME.md into PAGE, between "<!-- begin NAME -->" and "<!-- end -->".
#
# usage: publish.sh PAGE DIR/NAME.md...
set -eu
page=$1
shift
for table; do
	marker="<!-- begin $(basename "$table" .md) -->"
	grep -qxF "$marker" "$page" || continue
	[ -s "$table" ] || { echo "publish.sh: $table is empty" >&2; exit 2; }
	awk -v marker="$marker" -v table="$table" '
		$0 == "<!-- end -->" { inside = 0 }
		!inside { print }
		$0 == marker { inside = 1; while ((getline line <table) > 0) print line }
		END { exit inside }
	' "$page" >"$page.new" || { rm "$page.new"; echo "publish.sh: $marker has no end in $page" >&2; exit 2; }
	mv "$page.new" "$page"
	echo "$page: updated from $table"
done
