// Package anomaly turns the distance of a row from a model into a p-value: by a
// known law, or by a calibration on held-out rows.
package anomaly
