<%!
    from pycl_net.markup import ticks

    def percent(share):
        return "" if share is None else f"{share:.1%}"
%>\
<%def name="tiles(every, kind)">
<div class="tiles ${kind}">
% for tile in every:
<figure title="${tile.name}"><img src="${tile.source}" alt="${tile.name}">
<figcaption>
% for line in tile.lines:
<div>${line}</div>
% endfor
</figcaption></figure>
% endfor
</div>
</%def>\
<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>${title}: epoch ${record["epoch"]}</title>
<style>
:root { color-scheme: light dark; }
body { font: 15px/1.45 system-ui, sans-serif; max-width: 1080px; margin: 0 auto; padding: 8px 16px 48px; }
h1 { font-size: 1.5em; margin-bottom: .2em; }
h2 { font-size: 1.15em; margin: 1.6em 0 .5em; padding-bottom: .2em; border-bottom: 1px solid #8884; }
h1, p, code { overflow-wrap: anywhere; }
p { margin: .4em 0; }
code { display: block; padding: 8px 10px; background: #8882; border-radius: 4px; font-size: .85em; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; font-size: .9em; }
th, td { padding: 3px 8px; text-align: right; white-space: nowrap; border-bottom: 1px solid #8882; }
.name { text-align: left; max-width: 14em; overflow: hidden; text-overflow: ellipsis; }
.path { text-align: left; white-space: normal; overflow-wrap: anywhere; }
.upright span { writing-mode: vertical-rl; rotate: 180deg; max-height: 8em; overflow: hidden; }
.upright { vertical-align: bottom; }
.beside { display: flex; flex-wrap: wrap; gap: 16px 40px; align-items: end; }
.beside > div, .wide { overflow-x: auto; max-width: 100%; }
.tiles { display: grid; gap: 10px; grid-template-columns: repeat(auto-fill, minmax(var(--least), 1fr)); }
.small { --least: 36px; gap: 4px; } .medium { --least: 76px; } .large { --least: 104px; }
.boxed { --least: min(100%, 300px); } .pairs { grid-template-columns: 1fr 1fr; }
.tiles figure { margin: 0; min-width: 0; }
.tiles img { display: block; width: 100%; }
.small img, .medium img, .large img { image-rendering: pixelated; }
.tiles figcaption { font-size: .8em; overflow-wrap: anywhere; }
@media (max-width: 500px) { th, td { padding: 3px 2px; } table { font-size: .7em; } }
</style>
<h1>${title}</h1>
<p>Epoch ${record["epoch"]}, after ${f"{seconds:,.0f}"} s, on ${f"{examples:,}"} examples. ${device}</p>
% if command:
<code>${command}</code>
% endif

<h2>Curves</h2>
${curves | n}

% if confusion:
<h2>Classes, on the ${judged} set</h2>
<div class="beside">
% if "matrix" in confusion:
<div><table><tr><th class="name upright">true \ said</th>
% for name in names:
<th class="upright">${"<span>" if len(name) > 2 else "" | n}${name}${"</span>" if len(name) > 2 else "" | n}</th>
% endfor
</tr>
% for true, row in enumerate(confusion["matrix"]):
<tr><th class="name">${names[true]}</th>
% for said, count in enumerate(row):
<td style="background:rgb(${'42 120 214' if true == said else '232 80 40'}/${f'{0.6 * (count / max(1, sum(row))) ** 0.5:.2f}'})">${count or ""}</td>
% endfor
</tr>
% endfor
</table></div>
% else:
<div><table><tr><th class="name">Is</th><th class="name">Said</th><th>Times</th></tr>
% for true, said, count in confusion["mistakes"]:
<tr><td class="name">${names[true]}</td><td class="name">${names[said]}</td><td>${count}</td></tr>
% endfor
</table></div>
% endif
<%
    present = [n for n, count in enumerate(confusion["examples"]) if count]
    listed = range(len(names)) if "matrix" in confusion else sorted(present, key=confusion["iou"].__getitem__)[:20]
%>\
<div><table><tr><th class="name">${"Class" if "matrix" in confusion else "Worst classes"}</th><th>Examples</th><th>Precision</th><th>Recall</th><th>IoU</th></tr>
% for n in listed:
<tr><th class="name">${names[n]}</th><td>${confusion["examples"][n]}</td>
% for figure in "precision", "recall", "iou":
<td>${percent(confusion[figure][n])}</td>
% endfor
</tr>
% endfor
</table></div>
</div>
% endif

% if classes := record.get("validation_classes"):
<h2>Classes, on the validation set</h2>
<div class="wide"><table><tr><th class="name">Class</th><th>Boxes</th><th>AP at 0.5</th><th>AP at 0.5 to 0.95</th></tr>
% for name, count, half, every in zip(names, classes["boxes"], classes["ap50"], classes["ap"]):
<tr><th class="name">${name}</th><td>${count}</td><td>${percent(half)}</td><td>${percent(every)}</td></tr>
% endfor
</table></div>
% endif

% if points and task == "regress":
<%
    levels = ticks([value for point in points for value in point])
    place = lambda value: 280 * (value - levels[0]) / (levels[-1] - levels[0])
%>\
<h2>Predicted against true${"" if names[0] == "0" else " " + names[0]}, on the ${judged} set</h2>
<svg viewBox="0 0 380 335" role="img" aria-label="predicted against true" font-size="11" fill="currentColor" style="width:100%;max-width:460px">
% for level in levels:
<path d="M70 ${290 - place(level)}h280M${70 + place(level)} 10v280" stroke="#8883"/>
<text x="64" y="${294 - place(level)}" text-anchor="end">${f"{level:.6g}"}</text><text x="${70 + place(level)}" y="306" text-anchor="middle">${f"{level:.6g}"}</text>
% endfor
<path d="M70 290L350 10" stroke="#888"/>
% for true, said in points:
<circle cx="${f"{70 + place(true):.1f}"}" cy="${f"{290 - place(said):.1f}"}" r="2.5" fill="#2a78d699"/>
% endfor
<text x="210" y="326" text-anchor="middle">true</text><text transform="translate(11 150)rotate(-90)" text-anchor="middle">predicted</text>
</svg>
% endif

% if detections:
<h2>Truth and prediction, on the ${judged} set</h2>
${tiles([tile for pair in detections for tile in pair], "pairs")}
% elif task != "detect":
<h2>${"Largest errors" if task == "regress" else "Most confident mistakes"}, on the ${judged} set</h2>
% if not mistakes:
<p>There are none.</p>
% elif mistakes[0].source:
${tiles(mistakes, "large")}
% else:
<div class="wide"><table>
% for tile in mistakes:
<tr><td class="path">${tile.name}</td>
% for line in tile.lines:
<td class="name">${line}</td>
% endfor
</tr>
% endfor
</table></div>
% endif
% endif

% if inputs:
<h2>Inputs, after augmentation</h2>
${tiles(inputs, "boxed" if task == "detect" else "medium")}
% endif

% if first_layer:
<h2>The first layer's filters</h2>
${tiles(first_layer, "small")}
% endif

<h2>Layers</h2>
${layers | n}
</html>
