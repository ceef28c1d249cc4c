package report

import (
	"bytes"
	"fmt"
	"html"
	"maps"
	"math"
	"slices"
)

// Each chart has a logarithmic axis from a millisecond on.
const (
	left, plotWidth, plotHeight, chartHeight = 60, 600, 140, 210
	decades                                  = 5
)

var colours = []string{"#1f77b4", "#d95f02"}

func x(seconds float64) float64 {
	return left + plotWidth*min(max(math.Log10(seconds*1000), 0), decades)/decades
}

// drawing returns the share of pods that were ready by each time, as SVG.
func (r *Report) drawing() []byte {
	var svg bytes.Buffer
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" font-family="sans-serif" font-size="12">`+"\n",
		left+plotWidth+40, chartHeight*len(r.curves))
	svg.WriteString(`<rect width="100%" height="100%" fill="white"/>` + "\n")
	for i, title := range slices.Sorted(maps.Keys(r.curves)) {
		fmt.Fprintf(&svg, `<g transform="translate(0 %d)"><text x="%d" y="-12" font-weight="bold">%s: pods ready, by time since creation</text>`+"\n",
			i*chartHeight+35, left, html.EscapeString(title))
		drawAxes(&svg)
		for j, name := range slices.Sorted(maps.Keys(r.curves[title])) {
			colour := colours[j%len(colours)]
			fmt.Fprintf(&svg, `<text x="%d" y="%d" fill="%s">%s</text><polyline fill="none" stroke="%[3]s" stroke-width="2" points="`,
				left+8, 16+16*j, colour, html.EscapeString(name))
			for percent, seconds := range r.curves[title][name] {
				fmt.Fprintf(&svg, "%.0f,%d ", x(seconds), plotHeight*(100-percent)/100)
			}
			svg.WriteString(`"/>` + "\n")
		}
		svg.WriteString("</g>\n")
	}
	svg.WriteString("</svg>\n")
	return svg.Bytes()
}

func drawAxes(svg *bytes.Buffer) {
	for decade := range decades + 1 {
		seconds := math.Pow10(decade - 3)
		fmt.Fprintf(svg, `<path d="M%.0f 0v%d" stroke="#ddd"/><text x="%.0[1]f" y="%[3]d" text-anchor="middle">%[4]g s</text>`+"\n",
			x(seconds), plotHeight, plotHeight+16, seconds)
	}
	for _, percent := range []int{0, 50, 100} {
		y := plotHeight * (100 - percent) / 100
		fmt.Fprintf(svg, `<path d="M%d %dh%d" stroke="#ddd"/><text x="%d" y="%d" text-anchor="end">%d%%</text>`+"\n", left, y, plotWidth, left-6, y+4, percent)
	}
}
