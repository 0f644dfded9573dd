<%!
    def across(share):
        return f"{52 + 296 * share:.1f}"

    def up(share):
        return f"{176 - 166 * share:.1f}"
%>\
<div style="display:grid;grid-template-columns:repeat(auto-fill,minmax(min(100%,300px),1fr));gap:16px">
% for chart in charts:
<figure style="margin:0">
<figcaption><b>${chart.title}</b>
% for name, value in chart.last.items():
<span style="color:${colours[name]};margin-left:.5em;white-space:nowrap">${name} ${f"{value:.4g}"}</span>
% endfor
</figcaption>
<svg viewBox="0 0 360 212" role="img" aria-label="${chart.title} by epoch" font-size="12" fill="currentColor" style="width:100%">
% for share, level in chart.levels:
<path d="M52 ${up(share)}H348" stroke="#8884"/><text x="46" y="${up(share)}" dy="4" text-anchor="end">${f"{level:.4g}"}</text>
% endfor
% for share, epoch in chart.epochs:
<text x="${across(share)}" y="193" text-anchor="middle">${epoch}</text>
% endfor
<text x="200" y="208" text-anchor="middle" opacity=".7">epoch</text>
% for name, points in chart.lines.items():
<polyline fill="none" stroke="${colours[name]}" stroke-width="2" points="${' '.join(f'{across(x)},{up(y)}' for x, y in points)}"/>
% for x, y in points[-1:]:
<circle cx="${across(x)}" cy="${up(y)}" r="3" fill="${colours[name]}"/>
% endfor
% endfor
</svg>
</figure>
% endfor
</div>
