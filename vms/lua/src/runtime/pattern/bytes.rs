//! Sets of bytes, which is what each item of a pattern stands for.

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct ByteSet([u64; 4]);

impl ByteSet {
    pub const ALL: ByteSet = ByteSet([u64::MAX; 4]);

    pub const fn of(ranges: &[(u8, u8)]) -> ByteSet {
        let (mut words, mut index) = ([0; 4], 0);
        while index < ranges.len() {
            let (mut byte, last) = (ranges[index].0 as usize, ranges[index].1 as usize);
            while byte <= last {
                words[byte / 64] |= 1 << (byte % 64);
                byte += 1;
            }
            index += 1;
        }
        ByteSet(words)
    }

    pub const fn single(byte: u8) -> ByteSet {
        ByteSet::of(&[(byte, byte)])
    }

    /// The class that a lower-case letter names, as the C locale has it.
    pub fn class(letter: u8) -> Option<ByteSet> {
        const DIGITS: (u8, u8) = (b'0', b'9');
        const LOWER: (u8, u8) = (b'a', b'z');
        const UPPER: (u8, u8) = (b'A', b'Z');
        Some(match letter {
            b'a' => const { ByteSet::of(&[LOWER, UPPER]) },
            b'c' => const { ByteSet::of(&[(0, 0x1F), (0x7F, 0x7F)]) },
            b'd' => const { ByteSet::of(&[DIGITS]) },
            b'g' => const { ByteSet::of(&[(b'!', b'~')]) },
            b'l' => const { ByteSet::of(&[LOWER]) },
            b'p' => {
                const { ByteSet::of(&[(b'!', b'/'), (b':', b'@'), (b'[', b'`'), (b'{', b'~')]) }
            }
            b's' => const { ByteSet::of(&[(b'\t', b'\r'), (b' ', b' ')]) },
            b'u' => const { ByteSet::of(&[UPPER]) },
            b'w' => const { ByteSet::of(&[DIGITS, LOWER, UPPER]) },
            b'x' => const { ByteSet::of(&[DIGITS, (b'a', b'f'), (b'A', b'F')]) },
            b'z' => const { ByteSet::single(0) },
            _ => return None,
        })
    }

    #[inline(always)]
    pub fn contains(&self, byte: u8) -> bool {
        self.0[usize::from(byte / 64)] >> (byte % 64) & 1 != 0
    }

    pub fn union(self, other: ByteSet) -> ByteSet {
        ByteSet(std::array::from_fn(|index| self.0[index] | other.0[index]))
    }

    pub fn complement(self) -> ByteSet {
        ByteSet(self.0.map(|word| !word))
    }

    pub fn is_disjoint(&self, other: &ByteSet) -> bool {
        self.0.iter().zip(other.0).all(|(ours, theirs)| ours & theirs == 0)
    }

    /// Its member, if it has just one.
    pub fn only(&self) -> Option<u8> {
        let index = self.0.iter().position(|&word| word != 0)?;
        let byte = (index * 64) as u8 + self.0[index].trailing_zeros() as u8;
        (*self == ByteSet::single(byte)).then_some(byte)
    }
}
