"""Who holds a group, what names it without holding it, and the call that frees each holder."""
