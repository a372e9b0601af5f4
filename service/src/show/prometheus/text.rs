//! Writes Prometheus's text format. It avoids `std::fmt` for speed.

/// Writes a family's `# HELP` and `# TYPE` lines. Prometheus's linter requires help for every
/// family.
pub(super) fn header(out: &mut String, name: &str, kind: &str, help: &[&str]) {
    out.extend(["# HELP ", name, " "]);
    help.iter().for_each(|part| escaped(out, part, "\""));
    out.extend(["\n# TYPE ", name, " ", kind, "\n"]);
}

/// Writes one sample's line: the name, then any labels, then the number.
pub(super) struct Line<'a> {
    out: &'a mut String,
    has_labels: bool,
}

impl<'a> Line<'a> {
    #[inline]
    pub(super) fn new(out: &'a mut String, name: &str) -> Self {
        out.push_str(name);
        Self { out, has_labels: false }
    }

    #[inline]
    fn label_with(&mut self, name: &str, write: impl FnOnce(&mut String)) -> &mut Self {
        self.out.push(if self.has_labels { ',' } else { '{' });
        self.has_labels = true;
        self.out.push_str(name);
        self.out.push_str("=\"");
        write(self.out);
        self.out.push('"');
        self
    }

    pub(super) fn label(&mut self, name: &str, text: &str) -> &mut Self {
        self.label_with(name, |out| escaped(out, text, "\\\""))
    }

    #[inline]
    pub(super) fn arc_label(&mut self, name: &str, arc: u32) -> &mut Self {
        self.label_with(name, |out| out.push_str(itoa::Buffer::new().format(arc)))
    }

    pub(super) fn dotted_label(
        &mut self,
        name: &str,
        arcs: impl Iterator<Item = u32>,
    ) -> &mut Self {
        self.label_with(name, |out| {
            for (position, arc) in arcs.enumerate() {
                out.push_str(if position == 0 { "" } else { "." });
                out.push_str(itoa::Buffer::new().format(arc));
            }
        })
    }

    #[inline]
    pub(super) fn integer(&mut self, number: impl itoa::Integer) {
        self.end(itoa::Buffer::new().format(number));
    }

    #[inline]
    pub(super) fn float(&mut self, number: f64) {
        match number {
            f64::INFINITY => self.end("+Inf"),
            f64::NEG_INFINITY => self.end("-Inf"),
            _ => self.end(zmij::Buffer::new().format(number).trim_end_matches(".0")),
        }
    }

    #[inline]
    fn end(&mut self, number: &str) {
        self.out.push_str(if self.has_labels { "} " } else { " " });
        self.out.push_str(number);
        self.out.push('\n');
    }
}

/// Appends escaped text, writing `quote` for each quotation mark. That is the only difference
/// between escaping help text and escaping a label value.
fn escaped(out: &mut String, text: &str, quote: &str) {
    let mut copied = 0;
    for (at, byte) in text.bytes().enumerate() {
        let escape = match byte {
            b'\\' => "\\\\",
            b'\n' => "\\n",
            b'"' => quote,
            _ => continue,
        };
        out.extend([&text[copied..at], escape]);
        copied = at + 1;
    }
    out.push_str(&text[copied..]);
}
