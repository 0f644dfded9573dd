<div style="overflow-x:auto"><table>
% if caption:
<caption style="text-align:left">${caption}</caption>
% endif
% for row in rows:
<% cell = "th" if loop.first else "td" %>\
<tr>\
% for column, text in enumerate(row):
<${cell} style="text-align:${'right' if column in right else 'left'}">${text}</${cell}>\
% endfor
</tr>
% endfor
</table></div>
