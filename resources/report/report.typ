#let report = json(bytes(sys.inputs.content))
#let muted = rgb("#596577")
#let warning = rgb("#8f5a00")

#set document(title: report.title, date: none)
#set text(font: "DejaVu Sans", size: 9pt, fill: rgb("#1a2230"))
#set par(leading: 0.7em, spacing: 1.1em)
#set page(
  paper: "a4",
  margin: (x: 20mm, top: 18mm, bottom: 20mm),
  footer: context text(size: 7.5pt, fill: muted, grid(
    columns: (1fr, auto),
    if report.simulated != "" { text(fill: warning, report.simulated) } else { report.title },
    counter(page).display("1 / 1", both: true),
  )),
)
#show heading: it => block(
  width: 100%, above: 1.7em, below: 0.8em, sticky: true, inset: (bottom: 4pt), stroke: (bottom: 0.5pt + rgb("#d8dee7")),
  text(size: 12pt, weight: "bold", it.body),
)
#let tinted(colour, body) = block(width: 100%, fill: rgb(colour), inset: 9pt, radius: 3pt, body)

#let show-table(part) = {
  let count = part.headings.len()
  // Narrow columns cannot wrap, so the wide ones give way, as long as that leaves them room.
  let narrow = part.widths.filter(width => width < 16)
  let firm = narrow.len() < count and narrow.sum(default: 0) < 85
  if part.title != "" { block(above: 1.6em, below: 0.7em, sticky: true, strong(part.title)) }
  set text(size: if part.widths.sum() > 125 { 6.4pt } else if part.widths.sum() > 105 { 7pt } else { 7.8pt })
  table(
    columns: part.widths.map(width => if firm and width < 16 { width * 0.62em } else { width * 1fr }),
    align: part.numeric.map(number => if number { right } else { left }),
    inset: (x: 5pt, y: 3.5pt),
    stroke: (_, y) => if y == 0 { (y: 0.6pt) },
    fill: (_, y) => if y > 0 and calc.even(y) { rgb("#f3f5f8") },
    table.header(..part.headings.map(strong)),
    ..part.rows.flatten(),
    table.hline(stroke: 0.6pt),
  )
  if part.caption != "" { block(above: 0.6em, text(fill: muted, part.caption)) }
}

#text(size: 17pt, weight: "bold", report.title)
#if report.simulated != "" { tinted("#fdf3dd", text(fill: warning, report.simulated)) }

#for section in report.sections {
  heading(section.heading)
  for part in section.blocks {
    if part.kind == "figure" {
      block(breakable: false, {
        image(bytes(part.svg), format: "svg", width: 100%, alt: part.title)
        text(size: 8pt, [#strong(part.title) #part.caption])
      })
    } else if part.kind == "table" {
      show-table(part)
    } else if part.kind == "lead" {
      tinted("#e6effc", text(size: 10pt, part.text))
    } else if part.kind == "small" {
      par(text(size: 7.5pt, fill: muted, part.text))
    } else {
      par(part.text)
    }
  }
}
