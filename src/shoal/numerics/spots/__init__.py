"""Hot-spots on a map. Positions are metres: two columns on a plane, or three from the centre of the Earth."""
