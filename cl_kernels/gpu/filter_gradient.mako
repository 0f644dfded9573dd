## The filter gradient, as one product for each group. Its vectors are filters, its scalars are
## the channels under each tap, and a term is one example at one pixel of the result.
<%namespace file="shared.mako" import="digits"/>\
<%namespace file="gpu/product.mako" import="deliver, locate_group, multiply"/>\
<%
  down, across = convolution.axes
  source, result = convolution.source, convolution.result
  inputs, outputs, width = convolution.inputs, convolution.outputs, convolution.window.columns.size
%>\
<%def name="locate_term()">\
${digits("term", "block y x lane", result.height, result.width, 4)}
</%def>\
<%def name="load_gradient(into)">\
${locate_term()}
${kernel.fetch(result, Point("block", "y", "x", f"product * {outputs} + position"), f"wanted && position < {outputs}", into, True)}
</%def>\
<%def name="load_source(into)">\
${locate_term()}
${digits("position", "r s c", width, inputs)}
${kernel.fetch(source, Point("block", down.source("y", "0", "r"), across.source("x", "0", "s"), f"product * {inputs} + c"),
               f"wanted && position < {sizes.scalars}", into, True)}
</%def>\
<%def name="finish(value)">\
${digits("scalar", "r s c", width, inputs)}
${deliver(convolution.filters(anchor), Point(f"product * {sizes.vectors} + cell", "r", "s", "c"), lambda r, s: value(0))}
</%def>\
${locate_group()}
${multiply(sizes.terms, [(True, load_gradient), (True, load_source)], finish, None)}
