"""The default tracking method: a recursive Newton method on the correntropy loss, initialized by batch fits."""
