// Lays out the blocks of blocks.py. They arrive as JSON, and a string is always shown as it is.
#let report = json(bytes(sys.inputs.report))
#let (ink, grey, amber, tint) = (rgb("#1c2330"), rgb("#5b6472"), rgb("#8a5300"), rgb("#eef1f5"))

#set document(title: report.title)
#set page(
  paper: "a4",
  margin: (x: 16mm, y: 18mm),
  footer: context align(center, text(8pt, grey, counter(page).display())),
)
#set text(font: "Noto Sans KR", size: 10pt, fill: ink, lang: report.language)
#set par(leading: 0.75em, spacing: 1.1em)

// The font has one weight, so bold is drawn with an outline.
#let bold(body) = context text(stroke: 0.025 * text.size + text.fill, body)
#show heading: it => {
  let (size, above) = if it.level == 1 { (12.5pt, 22pt) } else { (9.5pt, 14pt) }
  block(above: above, below: 9pt, sticky: true, text(size, bold(it.body)))
}

// Korean breaks between words. A word that is too long for a column breaks anywhere.
#let words(string) = {
  show regex("\S*\p{Hangul}\S*"): it => if it.text.clusters().len() <= 12 { box(it) } else { it }
  show regex("[!-~]{26,}"): it => it.text.clusters().map(box).join()
  string
}
#let spans(items) = for span in items {
  let body = words(span.text)
  if span.italic { body = underline(body) }
  if span.bold { bold(body) } else { body }
}

#let key-figure(figure) = grid.cell(fill: tint, inset: 9pt, breakable: false, {
  set par(spacing: 8pt, leading: 0.6em)
  par(text(9pt, words(figure.label)))
  par(text(15pt, bold(words(figure.value))))
  for note in (figure.about, figure.comparison) {
    if note != "" { par(text(8pt, grey, words(note))) }
  }
})

#let grid-table(item) = {
  set text(8pt)
  set par(leading: 0.55em)
  // A table of long texts may be taller than a page, however few its rows.
  let is-short = item.lines.len() <= report.rows_kept_together and item.lines.flatten().all(it => it.len() < 150)
  block(breakable: not is-short, above: 9pt, below: 12pt, table(
    columns: item.widths.map(share => share * 100%),
    align: item.numeric.map(is-number => if is-number { right } else { left }),
    inset: (x: 4pt, y: 5pt),
    fill: (_, y) => if y == 0 { tint },
    stroke: (_, y) => (bottom: 0.5pt + if y == 0 { grey } else { rgb("#d5d9e0") }),
    table.header(..item.lines.first().map(it => bold(words(it)))),
    ..item.lines.slice(1).flatten().map(words),
  ))
}

#let chart(png) = layout(area => {
  let wide = image(png, width: area.width)
  if measure(wide).height > 95mm { image(png, height: 95mm) } else { wide }
})

#block(below: 10pt, text(20pt, bold(words(report.title))))
#block(below: 8pt, text(9pt, grey, report.date_line))
#line(length: 100%, stroke: 1.2pt + ink)

#for item in report.blocks {
  if item.kind == "Heading" {
    heading(level: item.level, item.text)
  } else if item.kind == "Paragraph" {
    let (size, colour) = (body: (10pt, ink), note: (8.5pt, grey), warning: (9pt, amber)).at(item.style)
    par(text(size, colour, spans(item.spans)))
  } else if item.kind == "ListItem" {
    let row = grid(columns: (1.6em, 1fr), item.marker, spans(item.spans))
    block(spacing: 0.85em, pad(left: 1.6em * item.depth, row))
  } else if item.kind == "KeyFigures" {
    grid(columns: (1fr,) * report.figures_across, gutter: 2mm, ..item.figures.map(key-figure))
  } else if item.kind == "Grid" {
    grid-table(item)
  } else if item.kind == "Chart" {
    block(chart(bytes(item.png)))
  } else if item.kind == "Preformatted" {
    show raw: set text(font: ("DejaVu Sans Mono", "Noto Sans KR"), size: 7.5pt)
    block(fill: tint, inset: 7pt, width: 100%, raw(item.text, block: true))
  }
}
