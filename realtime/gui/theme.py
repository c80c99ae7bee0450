"""A dark, quiet look, so that the boxes are the brightest thing on the screen."""

BACKGROUND, PANEL, CONTROL, LINE = "#0e1014", "#171a20", "#242933", "#343b48"
TEXT, DIM_TEXT = "#e8eaee", "#98a0ae"
ACCENT, LIVE, WAITING, ALARM = "#56beff", "#3ddc84", "#ffcd32", "#ff5a5a"

STYLE_SHEET = f"""
QWidget {{ background: {PANEL}; color: {TEXT}; font-size: 13px; }}
QToolBar {{ border: 0; padding: 6px; spacing: 6px; }}
QToolBar::separator {{ background: {LINE}; width: 1px; margin: 4px; }}
QToolButton, QPushButton {{ background: {CONTROL}; border: 1px solid {CONTROL}; border-radius: 5px; padding: 5px 9px; }}
QToolButton:hover, QPushButton:hover, QPushButton:focus {{ border-color: {ACCENT}; }}
QToolButton:checked {{ background: {WAITING}; color: {BACKGROUND}; }}
QToolButton:disabled, QPushButton:disabled {{ color: {LINE}; background: {PANEL}; }}
QListWidget {{ border: 0; outline: 0; }}
QListWidget::item {{ padding: 5px 2px; border-bottom: 1px solid {CONTROL}; }}
QListWidget::item:hover, QListWidget::item:selected {{ background: {CONTROL}; }}
QScrollBar:vertical {{ width: 8px; }}
QScrollBar::handle:vertical {{ background: {LINE}; border-radius: 4px; min-height: 24px; }}
QScrollBar::add-line, QScrollBar::sub-line {{ height: 0; }}
QScrollBar::add-page, QScrollBar::sub-page {{ background: {PANEL}; }}
QLabel#banner {{ background: {ALARM}; color: {BACKGROUND}; font-size: 17px; font-weight: 600; padding: 8px 14px; }}
QLabel#fault {{ color: {ALARM}; }}
QLineEdit, QComboBox, QDoubleSpinBox {{
    background: {BACKGROUND}; border: 1px solid {LINE}; border-radius: 4px; padding: 5px;
}}
QMenu::item:selected {{ background: {LINE}; }}
Grid, Grid QLabel {{ background: {BACKGROUND}; }}
QScrollArea {{ border: 0; }}
QStatusBar, QLabel#caption {{ color: {DIM_TEXT}; font-size: 12px; }}
QLabel#figure {{ font-size: 22px; font-weight: 600; }}
QCheckBox {{ spacing: 9px; font-size: 15px; }}
QDialog QCheckBox::indicator {{ width: 12px; height: 12px; border: 2px solid {DIM_TEXT}; border-radius: 4px; }}
QDialog QCheckBox::indicator:checked {{ background: {ACCENT}; border-color: {ACCENT}; }}
QSlider::groove:horizontal {{ height: 4px; border-radius: 2px; background: {LINE}; }}
QSlider::handle:horizontal {{ width: 14px; margin: -5px 0; border-radius: 7px; background: {ACCENT}; }}
QToolTip {{ background: {CONTROL}; color: {TEXT}; border: 1px solid {LINE}; padding: 4px; }}
"""
