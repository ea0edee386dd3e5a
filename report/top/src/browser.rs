//! Draws a screen on the terminal and follows the keys.

use std::io;
use std::sync::mpsc::{Receiver, TryRecvError};
use std::time::Duration;

use analysis::units::printable;
use ratatui::crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Style, Stylize};
use ratatui::text::Line;
use ratatui::widgets::{Paragraph, Tabs, Wrap};
use ratatui::{DefaultTerminal, Frame};
use unicode_width::UnicodeWidthStr;

use crate::screen::{Row, Screen, Table};

const KEYS: &str = "q quit   tab table   ↑↓ row   s sort";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Quit,
    /// The updates have ended.
    Ended,
}

/// Shows `screen`, and then each of `updates`, until the user quits or they end.
pub fn browse(screen: Screen, updates: Option<&Receiver<Screen>>) -> io::Result<Outcome> {
    let has_colour = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let outcome = ratatui::try_init()
        .and_then(|mut terminal| Browser::new(screen, has_colour).run(&mut terminal, updates));
    let _ = ratatui::try_restore();
    outcome
}

struct Browser {
    screen: Screen,
    table: usize,
    row: usize,
    first_row: usize,
    page: usize,
    /// The column to sort by, instead of the table's own order.
    sort: Option<usize>,
    alarm: Style,
}

impl Browser {
    fn new(screen: Screen, has_colour: bool) -> Self {
        let alarm = if has_colour { Style::new().bold().fg(Color::Red) } else { Style::new().bold() };
        Self { screen, table: 0, row: 0, first_row: 0, page: 1, sort: None, alarm }
    }

    fn run(
        mut self,
        terminal: &mut DefaultTerminal,
        updates: Option<&Receiver<Screen>>,
    ) -> io::Result<Outcome> {
        loop {
            terminal.draw(|frame| self.draw(frame))?;
            loop {
                if event::poll(Duration::from_millis(100))? {
                    match event::read()? {
                        Event::Key(key) if !self.press(key) => return Ok(Outcome::Quit),
                        _ => break,
                    }
                }
                match updates.map(Receiver::try_recv) {
                    Some(Ok(screen)) => break self.screen = screen,
                    Some(Err(TryRecvError::Disconnected)) => return Ok(Outcome::Ended),
                    Some(Err(TryRecvError::Empty)) | None => {}
                }
            }
        }
    }

    /// Returns whether to go on.
    fn press(&mut self, key: KeyEvent) -> bool {
        let tables = self.screen.tables.len().max(1);
        match key.code {
            KeyCode::Char('q') | KeyCode::Esc => return false,
            KeyCode::Char('c') if key.modifiers.contains(KeyModifiers::CONTROL) => return false,
            KeyCode::Tab | KeyCode::Right | KeyCode::Char('l') => self.open((self.table + 1) % tables),
            KeyCode::BackTab | KeyCode::Left | KeyCode::Char('h') => {
                self.open((self.table + tables - 1) % tables)
            }
            KeyCode::Down | KeyCode::Char('j') => self.row = self.row.saturating_add(1),
            KeyCode::Up | KeyCode::Char('k') => self.row = self.row.saturating_sub(1),
            KeyCode::PageDown => self.row = self.row.saturating_add(self.page),
            KeyCode::PageUp => self.row = self.row.saturating_sub(self.page),
            KeyCode::Home => self.row = 0,
            KeyCode::End => self.row = usize::MAX,
            KeyCode::Char('s') => (self.row, self.sort) = (0, Some(self.sort.map_or(0, |column| column + 1))),
            _ => {}
        }
        true
    }

    fn open(&mut self, table: usize) {
        (self.table, self.row, self.sort) = (table, 0, None);
    }

    fn draw(&mut self, frame: &mut Frame) {
        let area = frame.area();
        let style = |is_alarming| if is_alarming { self.alarm } else { Style::new() };
        let notes =
            self.screen.summary.iter().map(|note| Line::styled(note.text.clone(), style(note.is_alarming)));
        let (summary, summary_height) = wrapped(notes.collect(), area);
        let [title_area, summary_area, _, tabs_area, table_area, keys_area] =
            area.layout(&Layout::vertical([
                Constraint::Length(1),
                Constraint::Length(summary_height),
                Constraint::Length(1),
                Constraint::Length(1),
                Constraint::Fill(1),
                Constraint::Length(1),
            ]));
        frame.render_widget(Line::from(printable(&self.screen.title)).bold(), title_area);
        frame.render_widget(summary, summary_area);

        self.table = self.table.min(self.screen.tables.len().saturating_sub(1));
        let tabs = Tabs::new(self.screen.tables.iter().map(|table| table.title)).select(self.table);
        frame.render_widget(tabs, tabs_area);
        let place = self.draw_table(frame, table_area).unwrap_or_default();
        frame.render_widget(Line::from(format!("{KEYS}   {place}")).dim(), keys_area);
    }

    /// Returns where in the table the user is.
    fn draw_table(&mut self, frame: &mut Frame, area: Rect) -> Option<String> {
        let table = self.screen.tables.get(self.table)?;
        self.sort = self.sort.filter(|&column| column < table.columns.len());
        let rows = sorted(table, self.sort);
        self.row = self.row.min(rows.len() - 1);

        let details = rows[self.row].details.iter().map(|text| Line::from(printable(text)));
        let (details, details_height) = wrapped(details.collect(), area);
        let [rows_area, details_area] =
            area.layout(&Layout::vertical([Constraint::Fill(1), Constraint::Length(details_height)]));
        self.page = usize::from(rows_area.height).saturating_sub(1).max(1);
        self.first_row = self.first_row.clamp((self.row + 1).saturating_sub(self.page), self.row);

        let visible = &rows[self.first_row..rows.len().min(self.first_row + self.page)];
        let styles = (self.first_row..).zip(visible).map(|(number, row)| {
            let style = if row.is_alarming { self.alarm } else { Style::new() };
            if number == self.row { style.reversed() } else { style }
        });
        let styles = [Style::new().underlined()].into_iter().chain(styles);
        let lines =
            table.lines(visible).into_iter().zip(styles).map(|(text, style)| Line::styled(text, style));
        frame.render_widget(Paragraph::new(Vec::from_iter(lines)), rows_area);
        frame.render_widget(details, details_area);
        let order = self.sort.map(|column| format!(", by {}", table.columns[column])).unwrap_or_default();
        Some(format!("row {} of {}{order}", self.row + 1, rows.len()))
    }
}

fn sorted(table: &Table, column: Option<usize>) -> Vec<&Row> {
    let mut rows = Vec::from_iter(&table.rows);
    if let Some(column) = column {
        rows.sort_by(|a, b| match (&a.cells[column], &b.cells[column]) {
            (a, b) if a.order.is_some() => a.order.unwrap_or(0.0).total_cmp(&b.order.unwrap_or(0.0)),
            (a, b) => a.text.cmp(&b.text),
        });
    }
    rows
}

/// The lines as a paragraph, and the height that it needs, up to two thirds of the area's.
fn wrapped(lines: Vec<Line>, area: Rect) -> (Paragraph, u16) {
    // Breaking between words leaves the ends of lines empty.
    let width = usize::from(area.width).max(16);
    let rows = |text: String| if text.width() <= width { 1 } else { text.width().div_ceil(width - 10) };
    let height: usize = lines.iter().map(|line| rows(line.to_string())).sum();
    (Paragraph::new(lines).wrap(Wrap { trim: false }), height.min(usize::from(area.height) * 2 / 3) as u16)
}

#[cfg(test)]
mod tests {
    use ratatui::Terminal;
    use ratatui::backend::TestBackend;
    use ratatui::buffer::Buffer;

    use super::*;
    use crate::screen::Cell;

    fn browser(has_colour: bool) -> Browser {
        let mut screen = Screen { title: "app\u{1b}[2J".into(), ..Screen::default() };
        screen.warn("Straggler");
        let row = |rank: i32| Row {
            cells: vec![Cell::rank(rank), Cell::count((rank % 1000).into())],
            ..Row::default()
        };
        screen.add("Ranks", &["rank", "calls"], (0..4096).map(row).collect());
        Browser::new(screen, has_colour)
    }

    fn drawn(browser: &mut Browser, width: u16, height: u16) -> Buffer {
        let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
        terminal.draw(|frame| browser.draw(frame)).unwrap().buffer.clone()
    }

    fn after(browser: &mut Browser, key: KeyCode) -> String {
        assert!(browser.press(key.into()));
        drawn(browser, 80, 24).content.iter().map(|cell| cell.symbol()).collect()
    }

    #[test]
    fn keys_scroll_and_sort_thousands_of_rows() {
        let browser = &mut browser(true);
        let text = after(browser, KeyCode::End);
        assert!(
            text.contains("4095     95")
                && text.contains("row 4096 of 4096")
                && text.contains(r"app\u{1b}[2J")
        );
        after(browser, KeyCode::Char('s'));
        let text = after(browser, KeyCode::Char('s'));
        assert!(text.contains("3999    999") && text.contains("row 1 of 4096, by calls"), "{text}");
        assert!(!after(browser, KeyCode::Char('s')).contains(", by"));
        assert!(!browser.press(KeyCode::Char('q').into()));
    }

    #[test]
    fn colour_can_be_turned_off_and_any_size_is_drawn() {
        let is_coloured = |buffer: Buffer| buffer.content.iter().any(|cell| cell.fg != Color::Reset);
        assert!(is_coloured(drawn(&mut browser(true), 80, 24)));
        for (width, height) in [(80, 24), (0, 0), (1, 1), (5, 200), (200, 3)] {
            assert!(!is_coloured(drawn(&mut browser(false), width, height)));
        }
    }
}
