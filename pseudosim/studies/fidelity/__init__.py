"""Whether rendering or drift explains a camera planner's score. See docs/fidelity.md."""
