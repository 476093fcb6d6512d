package number

// ScanCells fills dst from consecutive cells of delimited text, starting at
// b[i], for as long as each is a number that Scan reads, bare or in quotes. It
// returns how many it filled, the start of the next cell, and whether the last
// ended the line. b ends with a line feed. A sep of ' ' means any run of spaces.
func ScanCells(dst []float64, b []byte, i int, sep, point byte) (n, next int, last bool) {
	bare := point
	if point == sep {
		bare = 0xff // the mark can only come inside quotes
	}
	for n < len(dst) {
		start := i
		for b[start] == ' ' {
			start++
		}
		var x float64
		var end int
		if b[start] != '"' {
			if x, end = Scan(b, start, bare); end == start {
				break
			}
		} else {
			if x, end = Scan(b, start+1, point); end == start+1 || b[end] != '"' {
				break
			}
			end++
		}
		if b[end] != sep {
			if b[end] == '\r' {
				end++
			}
			if b[end] != '\n' {
				break
			}
			dst[n] = x
			return n + 1, end + 1, true
		}
		dst[n] = x
		n, i = n+1, end+1
	}
	return n, i, false
}
