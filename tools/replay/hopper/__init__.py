"""Cases for mbarriers, bulk and tensor copies, and wgmma."""
