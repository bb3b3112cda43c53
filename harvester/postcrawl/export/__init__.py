"""A job in a form to hand over: a WACZ file, a BagIt bag or a mirror."""
