"""From the rows of a log, as they were saved, to its episodes. ``assemble`` lists the stages."""
