# Writes codes.txt: the 1024 corners of a 10-cube, as codes of 200 bits. Bit b of a code's index is
# its bit 20b, so two codes are as far apart as their indices, and every word of a code counts.

function bit(number, place) { return int(number / 2 ^ place) % 2 }

function distance(left, right,    place, sum) {
  for (place = 0; place < 10; place++) sum += (bit(left, place) != bit(right, place))
  return sum
}

BEGIN {
  for (i = 0; i < 1024; i++) for (b = 9; b >= 0; b--) {
    printf "0000%d%s", bit(i, b), (b ? "" : "\n") >"codes.txt"
  }
}
