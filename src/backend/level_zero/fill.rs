//! Fills with any pattern, on engines that take only short ones whose length is a power of two.

#![forbid(unsafe_code)]

#[derive(Debug, PartialEq)]
pub(super) enum Fill<'a> {
    /// One command does it, with this pattern.
    Whole(&'a [u8]),
    /// The pattern is written once, and what is there is doubled until the range is full.
    InPieces(Vec<Piece<'a>>),
}

#[derive(Debug, PartialEq)]
pub(super) enum Piece<'a> {
    /// A fill that is as long as its pattern.
    Set { at: u64, bytes: &'a [u8] },
    /// A copy, once all earlier pieces have ended.
    Repeat { from: u64, to: u64, bytes: usize },
}

impl<'a> Fill<'a> {
    /// `bytes` is a multiple of the pattern's length, and `longest` a power of two.
    pub fn plan(start: u64, bytes: usize, pattern: &'a [u8], longest: usize) -> Self {
        // Driver 22.43 rounds the address of a longer pattern down to a multiple of 4.
        let aligned_to = |address: u64| match address.trailing_zeros() {
            0 | 1 => 1,
            zeros => 1 << zeros.min(longest.ilog2()),
        };
        let repeats = |&period: &usize| {
            pattern.len().is_multiple_of(period)
                && pattern[period..] == pattern[..pattern.len() - period]
        };
        let periods = std::iter::successors(Some(1), |period| Some(period * 2));
        let most = pattern.len().min(aligned_to(start));
        if let Some(period) = periods.take_while(|&period| period <= most).find(repeats) {
            return Self::Whole(&pattern[..period]);
        }
        let (mut pieces, mut done) = (Vec::new(), 0);
        while done < bytes {
            let at = start + done as u64;
            let length;
            pieces.push(if done < pattern.len() {
                length = usize::min(1 << (pattern.len() - done).ilog2(), aligned_to(at));
                Piece::Set { at, bytes: &pattern[done..done + length] }
            } else {
                length = done.min(bytes - done);
                Piece::Repeat { from: start, to: at, bytes: length }
            });
            done += length;
        }
        Self::InPieces(pieces)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pattern_shrinks_to_its_period() {
        assert_eq!(Fill::plan(12, 24, &[0; 12], 1), Fill::Whole(&[0]));
        assert_eq!(Fill::plan(12, 12, &[1, 2, 1, 2, 1, 2], 16), Fill::Whole(&[1, 2]));
        assert_eq!(Fill::plan(4, 8, &[1, 2, 3, 4], 16), Fill::Whole(&[1, 2, 3, 4]));
    }

    #[test]
    fn any_pattern_fills_its_range_with_commands_that_the_engine_takes() {
        for (size, count, longest) in (1..40).flat_map(|size| {
            [1, 2, 7, 64].into_iter().flat_map(move |count| [1, 16].map(|most| (size, count, most)))
        }) {
            let pattern: Vec<u8> = (1..=size as u8).collect();
            let mut memory = vec![0; size * (count + 2)];
            let set = |memory: &mut [u8], at: usize, bytes: usize, pattern: &[u8]| {
                assert!(pattern.len().is_power_of_two() && pattern.len() <= longest);
                assert!(pattern.len() == 1 || at.is_multiple_of(pattern.len().max(4)));
                memory[at..at + bytes].copy_from_slice(&pattern.repeat(bytes / pattern.len()));
            };
            match Fill::plan(size as u64, size * count, &pattern, longest) {
                Fill::Whole(pattern) => set(&mut memory, size, size * count, pattern),
                Fill::InPieces(pieces) => pieces.into_iter().for_each(|piece| match piece {
                    Piece::Set { at, bytes } => set(&mut memory, at as usize, bytes.len(), bytes),
                    Piece::Repeat { from, to, bytes } => {
                        assert!(from as usize + bytes <= to as usize);
                        memory.copy_within(from as usize..from as usize + bytes, to as usize);
                    }
                }),
            }
            assert_eq!(memory, [vec![0; size], pattern.repeat(count), vec![0; size]].concat());
        }
    }
}
