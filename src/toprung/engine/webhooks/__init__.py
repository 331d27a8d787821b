"""Tells a studio's servers of closed periods and new leaders, by the Standard Webhooks convention."""
