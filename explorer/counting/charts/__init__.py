"""The Plotly charts of a count or an audit."""
