//! Which rows of a long list are drawn, and in which elements.

use std::ops::Range;

use funcboard_api::{FunctionKey, MAX_SPARKLINES};

/// This many rows are drawn beyond each edge, so that Tab always has a next row to go to.
const OVERSCAN: usize = 6;

/// How tall the rows are, in pixels.
#[derive(Clone, Copy)]
pub struct Heights<'a> {
    pub row: f64,
    /// What a second line adds to a row.
    pub second_line: f64,
    /// The positions of the rows that have one, in order.
    pub tall: &'a [usize],
}

impl Heights<'_> {
    /// The position of the row that lies this far below the top of the first.
    fn row_at(self, depth: f64) -> usize {
        let mut depth = depth;
        for position in self.tall {
            let bottom_of_first_line = (position + 1) as f64 * self.row;
            if depth < bottom_of_first_line {
                break;
            }
            if depth < bottom_of_first_line + self.second_line {
                return *position;
            }
            depth -= self.second_line;
        }
        (depth / self.row.max(1.0)).max(0.0) as usize
    }
}

/// The positions of the rows that can be seen, and of those that are drawn.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Positions {
    pub visible: Range<usize>,
    pub drawn: Range<usize>,
}

/// `top` is where the first row would be, measured from the top of the window.
///
/// As many rows are drawn at the ends of a list as in its middle, so that a jump needs no new
/// elements.
pub fn positions(rows: usize, top: f64, heights: Heights, window_height: f64) -> Positions {
    let visible_end = (heights.row_at(window_height - top) + 1).min(rows);
    let visible = heights.row_at(-top).min(visible_end)..visible_end;
    let is_on_screen = top < window_height && !visible.is_empty();
    let count = if is_on_screen {
        (window_height / heights.row.max(1.0)).ceil() as usize + 2 * OVERSCAN
    } else {
        OVERSCAN
    };
    let start = visible.start.saturating_sub(OVERSCAN).min(rows.saturating_sub(count));
    Positions { visible, drawn: start..(start + count).min(rows) }
}

/// The height of the first `rows` rows, for a style.
pub fn height_of(rows: usize, tall: &[usize]) -> String {
    let second_lines = tall.partition_point(|position| *position < rows);
    format!("calc({rows} * var(--row-height) + {second_lines} * var(--second-line))")
}

/// Whole blocks around the rows in view, so that scrolling a little asks for nothing new.
pub fn sparkline_block(in_view: &Range<usize>, rows: usize) -> Range<usize> {
    const BLOCK: usize = 20;
    let start = (in_view.start / BLOCK * BLOCK).min(rows);
    start..in_view.end.next_multiple_of(BLOCK).min(start + MAX_SPARKLINES).clamp(start, rows)
}

/// A row that is drawn.
#[derive(Clone, Debug, PartialEq)]
pub struct Slot {
    /// This identifies the row's element on the page.
    pub id: usize,
    pub key: FunctionKey,
    /// Its place in the whole list.
    pub position: usize,
    /// The element is out of view, and shows its earlier row until those in view are painted.
    pub is_deferred: bool,
}

/// Gives each wanted row an element.
///
/// A row keeps its element, and so the focus. But when most rows are new, the elements stay where
/// they are and get other rows, since filling an element costs much less than making one. Then only
/// the `visible` rows are filled, and a second call fills the others.
pub fn fill_slots(
    drawn: &[Slot],
    wanted: Vec<(FunctionKey, usize)>,
    visible: &Range<usize>,
) -> Vec<Slot> {
    let own = |key: &FunctionKey| drawn.iter().find(|slot| !slot.is_deferred && slot.key == *key);
    let deferred_at =
        |position| drawn.iter().find(|slot| slot.is_deferred && slot.position == position);
    let new_positions: Vec<_> =
        wanted.iter().filter(|(key, _)| own(key).is_none()).map(|(_, at)| *at).collect();
    let is_mostly_new = new_positions.len() * 2 > wanted.len();
    let defers = is_mostly_new && new_positions.iter().any(|position| visible.contains(position));

    let mut last_id = drawn.iter().map(|slot| slot.id).max().unwrap_or_default();
    let mut slots = Vec::new();
    for (key, position) in wanted {
        let reused = if is_mostly_new {
            drawn.get(slots.len())
        } else {
            own(&key).or_else(|| deferred_at(position))
        };
        let is_deferred = defers && !visible.contains(&position);
        match reused {
            Some(slot) if is_deferred => slots.push(Slot { position, is_deferred, ..slot.clone() }),
            Some(slot) => slots.push(Slot { id: slot.id, key, position, is_deferred: false }),
            // Rows above the view are always made, because a gap there would move those in view.
            None if is_deferred && position >= visible.end => break,
            None => {
                last_id += 1;
                slots.push(Slot { id: last_id, key, position, is_deferred: false });
            }
        }
    }
    slots
}

#[cfg(test)]
mod tests {
    use super::*;

    fn positions_at(top: f64) -> Positions {
        positions(10_000, top, Heights { row: 60.0, second_line: 20.0, tall: &[] }, 900.0)
    }

    fn rows(positions: Range<usize>) -> Vec<(FunctionKey, usize)> {
        positions.map(|at| (format!("a/f{at}").parse().unwrap(), at)).collect()
    }

    /// Six elements that show the rows from 0 to 5.
    fn first_slots() -> Vec<Slot> {
        fill_slots(&[], rows(0..6), &(0..6))
    }

    fn ids(slots: &[Slot]) -> Vec<usize> {
        slots.iter().map(|slot| slot.id).collect()
    }

    fn names(slots: &[Slot]) -> Vec<&str> {
        slots.iter().map(|slot| slot.key.name()).collect()
    }

    #[test]
    fn as_many_rows_are_drawn_at_the_ends_of_a_list_as_in_its_middle() {
        let drawn = [300.0, -60_000.0, -599_500.0].map(|top| positions_at(top).drawn);
        assert_eq!(drawn, [0..27, 994..1021, 9_973..10_000]);
    }

    #[test]
    fn a_list_that_is_off_the_screen_draws_only_its_nearest_rows() {
        assert_eq!([5_000.0, -9e6].map(|top| positions_at(top).drawn), [0..6, 9_994..10_000]);
    }

    #[test]
    fn a_row_that_is_partly_in_the_window_is_visible() {
        assert_eq!(positions_at(-60_030.0).visible, 1_000..1_016);
    }

    #[test]
    fn sparklines_are_loaded_in_whole_blocks_within_the_list() {
        assert_eq!(
            [sparkline_block(&(994..1021), 10_000), sparkline_block(&(30..50), 3)],
            [980..1040, 3..3]
        );
    }

    #[test]
    fn a_second_line_belongs_to_its_row_and_moves_those_below() {
        let heights = Heights { row: 30.0, second_line: 20.0, tall: &[1, 2] };
        let depths = [29.0, 30.0, 79.0, 80.0, 129.0, 130.0, 160.0];
        assert_eq!(depths.map(|depth| heights.row_at(depth)), [0, 1, 1, 2, 2, 3, 4]);
        assert_eq!(
            height_of(2, heights.tall),
            "calc(2 * var(--row-height) + 1 * var(--second-line))"
        );
    }

    #[test]
    fn a_row_keeps_its_element_in_a_short_scroll() {
        let scrolled = fill_slots(&first_slots(), rows(1..7), &(2..6));
        assert_eq!(ids(&scrolled), [2, 3, 4, 5, 6, 7]);
    }

    #[test]
    fn a_jump_first_fills_only_the_visible_rows() {
        let jumped = fill_slots(&first_slots(), rows(50..56), &(51..55));
        assert_eq!(names(&jumped), ["f0", "f51", "f52", "f53", "f54", "f5"]);
    }

    #[test]
    fn the_call_after_a_jump_fills_the_other_rows_in_the_same_elements() {
        for visible in [51..55, 50..51] {
            let jumped = fill_slots(&first_slots(), rows(50..56), &visible);
            let filled = fill_slots(&jumped, rows(50..56), &visible);
            assert_eq!(names(&filled), ["f50", "f51", "f52", "f53", "f54", "f55"]);
            assert_eq!(ids(&filled), ids(&first_slots()));
        }
    }

    #[test]
    fn a_first_drawing_leaves_out_only_the_rows_below_the_view() {
        assert_eq!(names(&fill_slots(&[], rows(50..56), &(51..53))), ["f50", "f51", "f52"]);
    }

    #[test]
    fn two_calls_give_every_row_an_element_of_its_own_after_any_moves() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut slots = Vec::new();
        for _ in 0..500 {
            let start = random.usize(0..20);
            let drawn = start..start + random.usize(0..12);
            let visible = start + 2..start + random.usize(2..10);
            slots = fill_slots(&slots, rows(drawn.clone()), &visible);
            assert_eq!(std::collections::BTreeSet::from_iter(ids(&slots)).len(), slots.len());
            if random.bool() {
                slots = fill_slots(&slots, rows(drawn.clone()), &visible);
                let shown = slots.iter().map(|slot| (slot.key.clone(), slot.position));
                assert_eq!(Vec::from_iter(shown), rows(drawn));
            }
        }
    }
}
